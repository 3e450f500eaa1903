"""Evaluate one expression: at many points in floating point, or at one in ball arithmetic."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import sympy
from flint import arb, fmpq

from dynamics._jit import Struct, compiled, kernel
from dynamics.arrays import Array, Matrix, Vector
from dynamics.formulas.balls import BallEvaluator
from dynamics.formulas.interpreter import (
    InterpreterState,
    build_layout,
    create_interpreter,
    run_forward_pass,
    run_reverse_pass,
    run_tangent_pass,
)
from dynamics.formulas.tape import compile_tape

# Bounds the work of one compiled call, so that Ctrl-C is seen soon.
_MAX_STEPS_PER_CALL = 2_000_000


class BatchEvaluation(NamedTuple):
    """Values and derivatives, one row for each point. The Hessians are empty unless requested."""

    values: Array
    errors: Array
    gradients: Array
    gradient_errors: Array
    hessians: Array
    magnitudes: Array
    """The Hessians with every term made positive: the size of what may have cancelled."""


class _EvaluatorScratch(Struct):
    one: Vector
    zero: Vector
    tangent: Vector
    direction: Vector
    g: Vector
    g_errors: Vector


@kernel
def _write_hessian(interpreter: InterpreterState, scratch: _EvaluatorScratch, out: Vector) -> None:
    """Write the Hessian to `out[:n * n]` by rows, after the forward and reverse passes."""
    n = len(scratch.direction)
    for i in range(n):
        scratch.direction[i] = 1.0
        run_tangent_pass(
            interpreter, scratch.direction, scratch.zero, scratch.tangent, out[i * n : i * n + n]
        )
        scratch.direction[i] = 0.0


@compiled
def _evaluate_batch(
    interpreter: InterpreterState, scratch: _EvaluatorScratch, points: Matrix, out: Matrix
) -> None:
    """Fill each row of `out` with the fields of a `BatchEvaluation` at that row of `points`.

    `points` has shape (count, n). `out` has 2 + 2n columns, and 2n² more for the Hessians.
    """
    n, output, partials = points.shape[1], interpreter.outputs[0], interpreter.partials
    for k in range(len(points)):
        row = out[k]
        run_forward_pass(interpreter, points[k])
        row[0], row[1] = interpreter.values[output], interpreter.errors[output]
        run_reverse_pass(interpreter, scratch.one, row[2 : 2 + n], row[2 + n : 2 + 2 * n])
        if len(row) > 2 + 2 * n:
            _write_hessian(interpreter, scratch, row[2 + 2 * n :])
            for step in range(len(partials)):
                for column in range(partials.shape[1]):
                    partials[step, column] = abs(partials[step, column])
            run_reverse_pass(interpreter, scratch.one, scratch.g, scratch.g_errors)
            _write_hessian(interpreter, scratch, row[2 + 2 * n + n * n :])


class ExpressionEvaluator:
    """An evaluator of `expression` as a function of the weights `symbols`."""

    def __init__(self, expression: sympy.Expr, symbols: Sequence[sympy.Symbol]) -> None:
        self.expression, self.symbols = expression, symbols
        self.tape, self.n_arms = compile_tape([expression], symbols), len(symbols)
        self.interpreter = create_interpreter(build_layout(self.tape))
        direction, g, g_errors = np.zeros((3, self.n_arms))
        one, zero, tangent = np.array([[1.0], [0.0], [0.0]])
        self.scratch = _EvaluatorScratch(
            one=one, zero=zero, tangent=tangent, direction=direction, g=g, g_errors=g_errors
        )

    def create_ball_evaluator(self, p: Sequence[arb | fmpq]) -> BallEvaluator:
        """Return the ball evaluator at the point `p`."""
        return BallEvaluator.from_point(self.symbols, p)

    def enclose_value(self, p: Sequence[arb | fmpq]) -> arb:
        """Return a ball that encloses the expression at `p`."""
        return self.create_ball_evaluator(p)[self.expression]

    def __call__(self, points: Array, hessians: bool = False) -> BatchEvaluation:
        """Evaluate the expression and its gradient, and optionally its Hessian, at each row."""
        n, hessian_size = self.n_arms, self.n_arms if hessians else 0
        points, out = (
            np.ascontiguousarray(points),
            np.empty((len(points), 2 + 2 * n + 2 * hessian_size**2)),
        )
        rows = 1 + _MAX_STEPS_PER_CALL // (len(self.tape.steps) * (1 + hessian_size))
        for k in range(0, len(points), rows):
            _evaluate_batch(self.interpreter, self.scratch, points[k : k + rows], out[k : k + rows])
        second = out[:, 2 + 2 * n :].reshape(len(points), 2, hessian_size, hessian_size)
        first = out[:, 2 : 2 + n], out[:, 2 + n : 2 + 2 * n]
        return BatchEvaluation(out[:, 0], out[:, 1], *first, second[:, 0], second[:, 1])
