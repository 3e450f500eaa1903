"""Seeded polyhedral games with redundant and degenerate rows, built from the exact records."""

from fractions import Fraction

import numpy as np

from dynamics.games.building import finalize_game
from dynamics.models.polyhedral.game import create_polyhedral_game
from dynamics.models.polyhedral.records import Polyhedra, RewardModel, Row

KINDS = ("gaussian", "vector", "bernoulli", "poisson", "exponential", "linear", "logistic")


def to_fractions(values):
    return np.frompyfunc(lambda value: Fraction(str(value)), 1, 1)(np.array(values, dtype=object))


def create_row(coefficients, bound):
    terms = tuple((j, a) for j, a in enumerate(to_fractions(coefficients)) if a)
    return Row(terms, Fraction(str(bound)))


def create_game(family, truth, scenarios, shared=(), arms=None, variances=None, costs=None):
    arm_count = len(next(table for table in (arms, variances, truth) if table is not None))
    rewards = RewardModel(
        family,
        to_fractions(truth),
        to_fractions([1] * arm_count if variances is None else variances).reshape(arm_count, -1),
        to_fractions([1] * arm_count if costs is None else costs),
        None if arms is None else to_fractions(arms),
    )
    polyhedra = Polyhedra(shared, scenarios, [f"scenario {x}" for x in range(len(scenarios))])
    game = create_polyhedral_game(rewards, polyhedra, problem={}, name="polyhedral game")
    return finalize_game(game, None, None)


def generate_game(kind, seed, has_edge_means=False):
    """Return a game in which each row is often tight at the truth or at a scenario's witness."""
    rng = np.random.default_rng([seed, KINDS.index(kind)])
    has_features = kind in ("linear", "logistic")
    size = 2 * rng.integers(1, 4) if kind == "vector" else rng.integers(2, 5 if has_features else 8)
    arm_count = size + rng.integers(0, 5) if has_features else size // (1 + (kind == "vector"))
    points = to_fractions(rng.integers(1, 20, (rng.integers(2, 7), size))) / 20
    if has_edge_means:
        is_edge = rng.random(size) < 0.4
        points[0, is_edge] = to_fractions(rng.integers(0, 1 + (kind == "bernoulli"), size))[is_edge]
    truth, witnesses = points[0], [point for point in points[1:] if (point != points[0]).any()]

    def draw_normal():
        normal = np.zeros(size, dtype=int)
        if rng.random() < 0.6:
            normal[rng.choice(size, 2, replace=False)] = 1, -1
        while not normal.any():
            normal = rng.integers(-3, 4, size) * (rng.random(size) < 0.6)
        return to_fractions(normal)

    def draw_rows(count, feasible_points):
        normals = [draw_normal() for _ in range(count)]
        rows = [(normal, max(feasible_points @ normal)) for normal in normals]
        if count > 1:  # A multiple and a sum of other rows are redundant.
            rows += [(3 * rows[0][0], 3 * rows[0][1])]
            rows += [(rows[0][0] + rows[1][0], rows[0][1] + rows[1][1])]
        return [create_row(normal, bound) for normal, bound in rows if normal.any()]

    scenarios = []
    for witness in witnesses or [1 - truth / 3]:
        while (normal := draw_normal()) @ truth <= normal @ witness:
            pass
        rows = [create_row(normal, normal @ witness), *draw_rows(rng.integers(0, 4), witness[None])]
        if rng.random() < 0.2:
            rows.append(create_row(-normal, -normal @ witness))
        scenarios.append(rows)
    arms = None
    while has_features and (arms is None or np.linalg.matrix_rank(arms) < size):
        arms = rng.integers(-2, 3, (arm_count, size))
    variances = rng.integers(1, 5, (arm_count, 1 + (kind == "vector")))
    family = {"vector": "gaussian", "linear": "gaussian", "logistic": "bernoulli"}.get(kind, kind)
    return create_game(
        family,
        truth,
        scenarios,
        draw_rows(rng.integers(0, 2 * size), points) if witnesses else (),
        arms,
        variances if family == "gaussian" else None,
        rng.integers(1, 4, arm_count),
    )
