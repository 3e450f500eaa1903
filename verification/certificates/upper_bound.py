"""Find the witnesses of an upper bound: exact alternatives of a bandit, or tangent planes."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import islice
from typing import Any

import numpy as np
from scipy.optimize import linprog

from dynamics.arrays import EPSILON, Array
from dynamics.equilibrium import Solution
from verification.certificates.checker.arithmetic import get_lower, get_upper
from verification.certificates.checker.bandits import (
    ExactBandit,
    LinearRow,
    apply_terms,
    create_tangent,
    flatten_statement,
)
from verification.certificates.checker.formulas import FormulaModel
from verification.certificates.lower_bound import compute_violation
from verification.certificates.rationals import (
    SparseVector,
    convert_to_dense,
    format_number,
    format_numbers,
    format_sparse,
    round_to_fraction,
    round_weights,
    solve_exactly,
)

MAX_POLYHEDRA = 200
MAX_CUTTING_STEPS = 400
PROGRAM_SCALE = 1e5


def list_alternatives(model: ExactBandit, answer: int, solution: Solution | None) -> list[dict]:
    """Return the skeptic's instances and weights. Without `solution`, use one near the truth."""
    truth = np.array(model.truth, float)
    points, weights = [truth], [Fraction(1)]
    if solution is not None:
        support = np.flatnonzero(solution.mu > 0)
        weights = round_weights(solution.mu[support])
        points = [solution.game.alternative(solution.p, int(x)).ravel() for x in support]
        points = [1 / point for point in points] if model.model == "exponential" else points
    instances = (_find_exact_instance(model, answer, point, point - truth) for point in points)
    return [
        {"weight": format_number(weight), "instance": format_sparse(changes)}
        for weight, changes in zip(weights, instances)
    ]


def _find_exact_instance(
    model: ExactBandit, answer: int, point: Array, shift: Array
) -> SparseVector:
    """Return the changes to the truth that give an exact alternative near `point`."""
    distance = np.abs(shift).max()
    rounding = EPSILON * (np.abs(point).max() + distance) or EPSILON
    moved = np.flatnonzero(np.abs(shift) > EPSILON * np.abs(point)).tolist()
    changes = {index: round_to_fraction(point[index], 1e-14 * distance) for index in moved}
    if model.is_alternative(answer, changes):
        return changes
    z = [changes.get(index, value) for index, value in enumerate(model.truth)]
    statement = ("and", model.structure, model.contradictions[answer])
    for rows in islice(_list_active_rows(statement, point.tolist(), 1e5 * rounding), MAX_POLYHEDRA):
        with suppress(ValueError):
            for candidate in _move_inside(z, rows, rounding):
                changes = {i: x for i, x in enumerate(candidate) if x != model.truth[i]}
                if model.is_alternative(answer, changes):
                    return changes
    raise ValueError("no exact alternative was found near the numerical one")


def _list_active_rows(
    statement: Any, z: list[float], tolerance: float
) -> Iterator[list[LinearRow]]:
    """Yield the nearly active rows of each polyhedron of `statement` that nearly contains `z`."""
    rows, choices = flatten_statement(statement)
    rows += [create_tangent(x, Fraction(z[x[1]])) for x in choices if x[0] == "margin"]
    choices = [choice for choice in choices if choice[0] == "or"]
    limits = [tolerance * float(sum(map(abs, row.terms.values()))) for row in rows]
    violations = [compute_violation(row, z) for row in rows]
    if any(violation > limit for violation, limit in zip(violations, limits)):
        return
    active = [row for row, violation, limit in zip(rows, violations, limits) if violation >= -limit]
    if not choices:
        yield active
        return
    for case in sorted(choices[0][1:], key=lambda case: compute_violation(case, z)):
        yield from _list_active_rows(("and", *active, case, *choices[1:]), z, tolerance)


def _move_inside(
    z: list[Fraction], rows: list[LinearRow], rounding: float
) -> Iterator[list[Fraction]]:
    """Yield points at growing distances from `z` towards the relative interior of `rows`."""
    variables = sorted({index for row in rows for index in row.terms})
    A = convert_to_dense([row.terms for row in rows], variables)
    A /= np.abs(A).max(axis=1, initial=1e-300)[:, None]
    # Each row gets a slack of 1, unless the others force it to be an equality.
    size, count = len(variables), len(rows)
    costs = np.r_[np.full(2 * size, 1e-6), -np.ones(count)]
    bounds = [(0, None)] * (2 * size) + [(0, 1)] * count
    x = linprog(costs, np.hstack([A, -A, np.eye(count)]), np.zeros(count), bounds=bounds).x
    equalities = [row for row, slack in zip(rows, x[2 * size :]) if slack < 0.5]
    columns = [
        {k: row.terms[i] for k, row in enumerate(equalities) if i in row.terms} for i in variables
    ]
    for distance in rounding * 4.0 ** np.arange(-1, 10):
        moved = list(z)
        for index, direction in zip(variables, x[:size] - x[size : 2 * size]):
            moved[index] += Fraction(f"{distance * direction:.6e}")
        slacks = (get_lower(row.bound) - apply_terms(row.terms, moved) for row in equalities)
        for k, change in solve_exactly(columns, {k: s for k, s in enumerate(slacks) if s}).items():
            moved[variables[k]] += change
        yield moved


def list_tangent_planes(model: FormulaModel, solution: Solution) -> Iterator[tuple[Array, list]]:
    """Yield an allocation and witnesses: the planes at p*, and then those of Kelley's method."""
    support = np.flatnonzero(solution.mu > 0)
    center = format_numbers(round_weights(solution.p, interior=True))
    pairs = zip(support.tolist(), format_numbers(round_weights(solution.mu[support])))
    yield solution.p, [{"weight": weight, "scenario": x + 1, "p": center} for x, weight in pairs]
    yield _refine_tangent_planes(model, solution)


def _refine_tangent_planes(model: FormulaModel, solution: Solution) -> tuple[Array, list[dict]]:
    """Mix planes at several points, which is necessary if D has a kink at p*."""
    best, best_value, point = solution.p, solution.lower, solution.p
    rng, witnesses, planes = np.random.default_rng(0), [], []
    for _ in range(MAX_CUTTING_STEPS):
        # A small random move leaves the kink, where there is no tangent plane.
        point = point + 1e-13 * rng.random(len(point))
        D = solution.game.D(point := point / point.sum())
        if D.min() > best_value:
            best, best_value = point, D.min()
        exact = format_numbers(round_weights(point, interior=True))
        witnesses.append({"scenario": int(D.argmin()) + 1, "p": exact})
        plane = model.compute_plane(witnesses[-1])
        planes.append([float(get_upper(y) - Fraction(solution.lower)) for y in plane])
        # The unknowns are the weights and the bound, scaled above the absolute tolerance of HiGHS.
        result = linprog(
            np.r_[np.zeros(len(planes)), 1],
            np.c_[np.transpose(planes) * PROGRAM_SCALE / solution.scale, -np.ones(len(point))],
            np.zeros(len(point)),
            [np.r_[np.full(len(planes), PROGRAM_SCALE), 0]],
            [PROGRAM_SCALE],
            [(0, None)] * len(planes) + [(None, None)],
        )
        if not result.success:
            raise ValueError("the linear program of the tangent planes failed")
        if result.fun / PROGRAM_SCALE - (best_value - solution.lower) / solution.scale < 5e-11:
            break
        point = 0.7 * best + 0.3 * np.abs(result.ineqlin.marginals)
    pairs = zip(format_numbers(round_weights(result.x[:-1] / result.x[:-1].sum())), witnesses)
    return best, [{"weight": weight, **witness} for weight, witness in pairs if weight != "0"]
