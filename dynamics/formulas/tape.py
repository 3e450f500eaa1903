"""Compile expressions to a tape: a list of elementary steps with no repeated subexpression."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import sympy

from dynamics.errors import ProblemError
from dynamics.formulas.functions import FUNCTIONS, SMOOTH_FUNCTIONS

# A step is (opcode, a, b), where a and b are indices of earlier steps. But the a of ARM is an arm,
# and the a of CONSTANT indexes `constants`. A function of one argument has b = a.
# Entry k of `SMOOTH_FUNCTIONS` has the opcode FIRST_FUNCTION + k.
ARM, CONSTANT, ADD, SUBTRACT, MULTIPLY, DIVIDE, MIN, MAX = range(8)
POWER, SQRT, EXPM1, LOG1P, ABS, FIRST_FUNCTION = range(8, 14)

_UNARY_OPCODES = {head: FIRST_FUNCTION + k for k, head in enumerate(SMOOTH_FUNCTIONS)}
_UNARY_OPCODES[sympy.Abs] = ABS
_REDUCTION_OPCODES = {sympy.Min: MIN, sympy.Max: MAX}

Instruction = tuple[int, int, int]


class Tape(NamedTuple):
    """The steps of some expressions, their exact constants, and the index of each result's step."""

    steps: list[Instruction]
    constants: list[sympy.Expr]
    outputs: list[int]


def compile_tape(expressions: Sequence[sympy.Expr], symbols: Sequence[sympy.Symbol]) -> Tape:
    """Return the tape of `expressions`, in which `symbols[i]` is the weight of arm i."""
    recorder = _TapeRecorder(symbols)
    outputs = [recorder.record_expression(expression) for expression in expressions]
    return Tape(list(recorder.steps), recorder.constants, outputs)


class _TapeRecorder:
    def __init__(self, symbols: Sequence[sympy.Symbol]) -> None:
        self.arms = {symbol: arm for arm, symbol in enumerate(symbols)}
        self.steps: dict[Instruction, int] = {}
        self.constants: list[sympy.Expr] = []
        self.step_indices: dict[sympy.Expr, int] = {}

    def emit_step(self, opcode: int, a: int, b: int | None = None) -> int:
        return self.steps.setdefault((opcode, a, a if b is None else b), len(self.steps))

    def record_reduction(self, opcode: int, operands: Sequence[sympy.Expr]) -> int:
        return reduce(
            lambda a, b: self.emit_step(opcode, a, b), map(self.record_expression, operands)
        )

    def record_expression(self, expression: sympy.Expr) -> int:
        if expression not in self.step_indices:
            self.step_indices[expression] = self.record_uncached(expression)
        return self.step_indices[expression]

    def record_uncached(self, expression: sympy.Expr) -> int:
        if expression in self.arms:
            return self.emit_step(ARM, self.arms[expression])
        if expression.is_number:
            self.constants.append(expression)
            return self.emit_step(CONSTANT, len(self.constants) - 1)
        if expression.is_Add:
            return self.record_sum(expression)
        if expression.is_Mul:
            return self.record_product(expression.args)
        if expression.is_Pow:
            return self.record_power(*expression.args)
        if expression.func in _REDUCTION_OPCODES:
            return self.record_reduction(_REDUCTION_OPCODES[expression.func], expression.args)
        if expression.func not in _UNARY_OPCODES:
            raise ProblemError(
                f"A formula cannot use {expression.func.__name__}: write it with "
                f"{', '.join(FUNCTIONS)}, or give D to function_game."
            )
        argument = expression.args[0]
        if expression.func is sympy.log and argument.as_coeff_Add()[0] == 1:
            return self.emit_step(LOG1P, self.record_expression(argument - 1))
        return self.emit_step(_UNARY_OPCODES[expression.func], self.record_expression(argument))

    def record_sum(self, expression: sympy.Expr) -> int:
        constant, rest = expression.as_coeff_Add()
        coefficient, function = rest.as_coeff_Mul()
        if isinstance(function, sympy.exp) and constant == -coefficient:
            expm1_step = self.emit_step(EXPM1, self.record_expression(function.exp))
            return self.emit_step(MULTIPLY, self.record_expression(coefficient), expm1_step)
        added, subtracted = sympy.sift(
            expression.args, lambda t: t.as_coeff_Mul()[0] != -1, binary=True
        )
        total = self.record_reduction(ADD, added or [sympy.S.Zero])
        for term in subtracted:
            total = self.emit_step(SUBTRACT, total, self.record_expression(-term))
        return total

    def record_product(self, factors: Sequence[sympy.Expr]) -> int:
        """Multiply by the constant last, so that an extreme scale cannot overflow the rest."""
        constants, varying = sympy.sift(factors, lambda factor: factor.is_number, binary=True)
        divisors, multipliers = sympy.sift(varying, lambda f: f.is_Pow and f.exp == -1, binary=True)
        total = self.record_reduction(MULTIPLY, multipliers or [sympy.Mul(*constants)])
        for factor in divisors:
            total = self.emit_step(DIVIDE, total, self.record_expression(factor.base))
        if multipliers and constants:
            total = self.emit_step(MULTIPLY, total, self.record_expression(sympy.Mul(*constants)))
        return total

    def record_power(self, base: sympy.Expr, exponent: sympy.Expr) -> int:
        if exponent == -1:
            return self.record_reduction(DIVIDE, [sympy.S.One, base])
        if exponent == 2:
            return self.record_reduction(MULTIPLY, [base, base])
        if exponent == sympy.S.Half:
            return self.emit_step(SQRT, self.record_expression(base))
        if exponent.is_number:
            return self.record_reduction(POWER, [base, exponent])
        return self.emit_step(
            _UNARY_OPCODES[sympy.exp], self.record_reduction(MULTIPLY, [exponent, sympy.log(base)])
        )
