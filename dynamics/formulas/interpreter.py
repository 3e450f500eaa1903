"""One compiled interpreter for every tape, so that a new formula compiles nothing.

This is automatic differentiation. The forward pass stores each step's value and partial
derivatives, the reverse pass gives the gradient, and the tangent pass gives a Hessian-vector
product. The first two also propagate a bound on their rounding errors.
"""

import math

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import fill_vector
from dynamics.arrays import EPSILON, IndexTable, Indices, Matrix, Vector
from dynamics.formulas.functions import differentiate_function
from dynamics.formulas.tape import (
    ABS,
    ADD,
    ARM,
    CONSTANT,
    DIVIDE,
    EXPM1,
    FIRST_FUNCTION,
    LOG1P,
    MAX,
    MIN,
    MULTIPLY,
    POWER,
    SQRT,
    SUBTRACT,
    Tape,
)

UNIT_ROUNDOFF = EPSILON / 2
# The columns of `partials`: a step's first and second derivatives in its operands a and b.
A, B, AA, AB, BB = range(5)


class InterpreterState(Struct):
    """A tape and the buffers of its passes. Each buffer has one entry or row for each step."""

    steps: IndexTable
    outputs: Indices
    values: Vector
    errors: Vector
    partials: Matrix
    adjoints: Vector
    adjoint_errors: Vector
    tangents: Vector
    adjoint_tangents: Vector


def build_layout(tape: Tape) -> dict[str, np.ndarray]:
    """Return the arrays of an `InterpreterState` that depend only on `tape`."""
    constants = [float(constant.evalf(20)) for constant in tape.constants]
    values = [constants[a] if opcode == CONSTANT else 0.0 for opcode, a, _ in tape.steps]
    return {
        "steps": np.array(tape.steps, np.int64).reshape(-1, 3),
        "outputs": np.array(tape.outputs, np.int64),
        "values": np.array(values),
    }


def create_interpreter(layout: dict[str, np.ndarray]) -> InterpreterState:
    """Allocate the buffers of an interpreter for the result of `build_layout`."""
    values = layout["values"].copy()
    return InterpreterState(
        steps=layout["steps"],
        outputs=layout["outputs"],
        values=values,
        errors=UNIT_ROUNDOFF * np.abs(values),
        partials=np.zeros((len(values), 5)),
        adjoints=np.empty_like(values),
        adjoint_errors=np.empty_like(values),
        tangents=np.zeros_like(values),
        adjoint_tangents=np.empty_like(values),
    )


@kernel
def _differentiate_binary(
    opcode: int, a: float, b: float
) -> tuple[float, float, float, float, float]:
    """Return the value and its derivatives in a, b, ab and bb. A tie of min or max takes a."""
    if opcode == ADD:
        return a + b, 1.0, 1.0, 0.0, 0.0
    if opcode == SUBTRACT:
        return a - b, 1.0, -1.0, 0.0, 0.0
    if opcode == MULTIPLY:
        return a * b, b, a, 1.0, 0.0
    if opcode == DIVIDE:
        quotient, inverse = a / b, 1 / b
        slope = -quotient * inverse
        return quotient, inverse, slope, -inverse * inverse, -2 * slope * inverse
    if math.isnan(b) or (b < a if opcode == MIN else b > a):
        return b, 0.0, 1.0, 0.0, 0.0
    return a, 1.0, 0.0, 0.0, 0.0


@kernel
def _differentiate_unary(opcode: int, a: float, exponent: float) -> tuple[float, float, float]:
    """Return the value and two derivatives. Those of a root or abs at 0 are given as 0."""
    if opcode == POWER or opcode == SQRT:  # noqa: SIM109
        exponent = 0.5 if opcode == SQRT else exponent
        value = math.sqrt(a) if opcode == SQRT else a**exponent
        if a == 0:
            return value, 0.0, 0.0
        slope = exponent * value / a
        return value, slope, (exponent - 1) * slope / a
    if opcode == EXPM1:
        slope = math.exp(a)
        return math.expm1(a), slope, slope
    if opcode == LOG1P:
        return math.log1p(a), 1 / (1 + a), -1 / ((1 + a) * (1 + a))
    if opcode == ABS:
        return abs(a), (1.0 if a > 0 else -1.0 if a < 0 else 0.0), 0.0
    return differentiate_function(opcode - FIRST_FUNCTION, a)


@compiled
def run_forward_pass(interpreter: InterpreterState, p: Vector) -> bool:
    """Set `values`, `errors` and `partials` at `p` (n_arms,). Return whether a power had base 0."""
    values, errors, is_singular = interpreter.values, interpreter.errors, False
    for k in range(len(values)):
        opcode, a, b = interpreter.steps[k, 0], interpreter.steps[k, 1], interpreter.steps[k, 2]
        if opcode == ARM:
            values[k], errors[k] = p[a], UNIT_ROUNDOFF * abs(p[a])
        if opcode <= CONSTANT:
            continue
        d = interpreter.partials[k]
        if opcode <= MAX:
            values[k], d[A], d[B], d[AB], d[BB] = _differentiate_binary(
                opcode, values[a], values[b]
            )
        else:
            values[k], d[A], d[AA] = _differentiate_unary(opcode, values[a], values[b])
            is_singular |= opcode <= SQRT and values[a] == 0
        errors[k] = abs(d[A]) * errors[a] + abs(d[B]) * errors[b] + UNIT_ROUNDOFF * abs(values[k])
    return is_singular


@compiled
def run_reverse_pass(
    interpreter: InterpreterState, mu: Vector, g: Vector, g_errors: Vector
) -> None:
    """Write the gradient of the outputs, weighted by `mu` (n_outputs,), after the forward pass.

    It sets `g` (n_arms,), its error bound `g_errors` (n_arms,), and the interpreter's adjoints.
    """
    adjoints, errors = interpreter.adjoints, interpreter.adjoint_errors
    for vector in (adjoints, errors, g, g_errors):
        fill_vector(vector, 0.0)
    for x in range(len(mu)):
        adjoints[interpreter.outputs[x]] += mu[x]
    for k in range(len(adjoints) - 1, -1, -1):
        opcode, a, b = interpreter.steps[k, 0], interpreter.steps[k, 1], interpreter.steps[k, 2]
        if opcode == ARM:
            g[a], g_errors[a] = adjoints[k], errors[k]
        if opcode <= CONSTANT or (adjoints[k] == 0 and errors[k] == 0):
            continue
        d, magnitude = interpreter.partials[k], abs(adjoints[k])
        error, error_a, error_b = (
            errors[k] + UNIT_ROUNDOFF * magnitude,
            interpreter.errors[a],
            interpreter.errors[b],
        )
        adjoints[a] += adjoints[k] * d[A]
        adjoints[b] += adjoints[k] * d[B]
        errors[a] += error * abs(d[A]) + magnitude * (abs(d[AA]) * error_a + abs(d[AB]) * error_b)
        errors[b] += error * abs(d[B]) + magnitude * (abs(d[AB]) * error_a + abs(d[BB]) * error_b)


@compiled
def run_tangent_pass(
    interpreter: InterpreterState, dp: Vector, dmu: Vector, dD: Vector, dg: Vector
) -> None:
    """Write dD = J dp and dg = H dp + Jᵀdμ, after the forward and reverse passes.

    `dp` and `dg` have shape (n_arms,), and `dmu` and `dD` have shape (n_outputs,). J is the
    Jacobian of the outputs, and H is the Hessian of their weighted sum.
    """
    tangents, adjoint_tangents = interpreter.tangents, interpreter.adjoint_tangents
    for k in range(len(tangents)):
        opcode, a, b = interpreter.steps[k, 0], interpreter.steps[k, 1], interpreter.steps[k, 2]
        if opcode == ARM:
            tangents[k] = dp[a]
        elif opcode != CONSTANT:
            tangents[k] = (
                interpreter.partials[k, A] * tangents[a] + interpreter.partials[k, B] * tangents[b]
            )
    fill_vector(adjoint_tangents, 0.0)
    fill_vector(dg, 0.0)
    for x in range(len(dD)):
        dD[x] = tangents[interpreter.outputs[x]]
        adjoint_tangents[interpreter.outputs[x]] += dmu[x]
    for k in range(len(tangents) - 1, -1, -1):
        opcode, a, b = interpreter.steps[k, 0], interpreter.steps[k, 1], interpreter.steps[k, 2]
        if opcode == ARM:
            dg[a] = adjoint_tangents[k]
        elif opcode != CONSTANT:
            d, adjoint = interpreter.partials[k], interpreter.adjoints[k]
            adjoint_tangents[a] += (
                adjoint_tangents[k] * d[A]
                + adjoint * d[AA] * tangents[a]
                + adjoint * d[AB] * tangents[b]
            )
            adjoint_tangents[b] += (
                adjoint_tangents[k] * d[B]
                + adjoint * d[AB] * tangents[a]
                + adjoint * d[BB] * tangents[b]
            )
