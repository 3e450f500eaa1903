"""Step sizes given as expressions in n. They are parsed as formulas, and never run as code."""

from functools import lru_cache, reduce
from numbers import Real
from typing import TYPE_CHECKING

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError

if TYPE_CHECKING:
    import sympy

StepSize = str | float
DEFAULT_STEP_SIZE = "1/(n + 1)"
DEFAULT_STEP_SIZES = (DEFAULT_STEP_SIZE, DEFAULT_STEP_SIZE)
# The most step sizes computed at a time, which keeps them in the processor's cache.
MAX_BATCH_SIZE = 8192

_REDUCTIONS = {"Add": np.add, "Mul": np.multiply, "Min": np.minimum, "Max": np.maximum}


def validate_step_sizes(step_size: object) -> tuple[str, str]:
    """Return the expressions of p's and μ's step sizes, from None, one step size or a pair."""
    if step_size is None:
        return DEFAULT_STEP_SIZES
    is_pair = isinstance(step_size, (tuple, list)) or np.ndim(step_size) == 1  # type: ignore[arg-type]
    pair = list(step_size) if is_pair else [step_size] * 2  # type: ignore[call-overload]
    if len(pair) != 2 or not all(isinstance(size, (str, Real)) for size in pair):
        raise ProblemError(
            'step_size must be a number, an expression in n such as "2/(n + 2)", or a pair of '
            f"them for p and mu, not {step_size!r:.60}."
        )
    first, second = (
        DEFAULT_STEP_SIZE if _parse_step_size(text) == _parse_step_size(DEFAULT_STEP_SIZE) else text
        for text in (" ".join(str(size).split()) for size in pair)
    )
    return first, second


def compute_step_sizes(step_sizes: tuple[str, str], first_n: int, stop_n: int) -> Array:
    """Return a row of step sizes for p and one for μ, for `first_n` ≤ n < `stop_n`."""
    n, rows = np.arange(first_n, stop_n, dtype=float), np.empty((2, stop_n - first_n))
    for text in set(step_sizes):
        with np.errstate(all="ignore"):
            values = np.atleast_1d(_evaluate_expression(_parse_step_size(text), n))
        if len(n) and not (values.min() > 0 and values.max() <= 1):
            index = ((values > 0) & (values <= 1)).argmin()
            raise ProblemError(
                f"step_size must be above 0 and at most 1, but {text!r:.60} is {values[index]:.6g} "
                f"at n = {first_n + index:,}."
            )
        for row, row_text in zip(rows, step_sizes):
            if row_text == text:
                row[:] = values
    return rows


@lru_cache(maxsize=64)
def _parse_step_size(text: str) -> "sympy.Expr":
    import sympy

    from dynamics.formulas.parser import parse_expression

    try:
        return parse_expression(text, {"n": sympy.Symbol("n")})
    except ProblemError as error:
        raise ProblemError(f"In step_size: {error}") from None


@lru_cache(maxsize=256)
def _convert_constant(constant: "sympy.Expr") -> float | None:
    return float(constant) if constant.is_number else None


def _evaluate_expression(expression: "sympy.Expr", n: Array) -> Array | float:
    """Evaluate with one ufunc for each node, which is faster than the differentiating tape."""
    if (constant := _convert_constant(expression)) is not None:
        return constant
    if expression.is_Symbol:
        return n
    operands = [_evaluate_expression(argument, n) for argument in expression.args]
    if expression.is_Pow:
        return operands[0] ** operands[1]
    if (name := expression.func.__name__) in _REDUCTIONS:
        return reduce(_REDUCTIONS[name], operands)
    if hasattr(np, name.lower()):
        return getattr(np, name.lower())(*operands)
    import scipy.special

    return getattr(scipy.special, name)(*operands)
