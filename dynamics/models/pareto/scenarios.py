"""The Pareto front of a table of means, and the scenarios in which it is different.

In each scenario one perturbed arm exceeds some arms of the front, each in one objective. In a
removal, an arm of the front exceeds another in every objective. In an addition, a dominated arm
exceeds each arm of the front in one objective.
"""

import math
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from dynamics.arrays import EPSILON, Array
from dynamics.errors import ProblemError
from dynamics.games.game import get_label
from dynamics.games.limits import validate_scenario_count
from dynamics.progress import show_progress

MAX_SCENARIOS = 500_000
# A front of this size already has too many removals, so the search for it stops.
MAX_FRONT_SIZE = 2_000


class DominanceConstraints(NamedTuple):
    """Sets of (arm, objective) pairs that a perturbed arm must exceed, in compressed row form.

    Set k has the entries from starts[k] to starts[k + 1], by objective and then by decreasing mean.
    The first sets each remove one arm of the front, and the others add a dominated arm to it.
    """

    starts: Array
    arms: Array
    objectives: Array

    def get_set(self, index: int) -> tuple[Array, Array]:
        """Return the arms and the objectives of the set `index`."""
        entries = slice(self.starts[index], self.starts[index + 1])
        return self.arms[entries], self.objectives[entries]


def find_pareto_front(means: Array, labels: tuple[str, ...] | None) -> Array:
    """Return the indices of the non-dominated arms. Raise if a tie leaves them undefined."""
    # No arm that comes later in this order is at least as good in every objective.
    remaining = np.lexsort(-means.T)
    front: list[int] = []
    while remaining.size:
        if len(front) == MAX_FRONT_SIZE:
            raise ProblemError(
                f"This problem has over {len(front) * (len(front) - 1):,} scenarios, "
                f"and the limit is {MAX_SCENARIOS:,}."
            )
        # Unless the front is too large, the other arms are dominated, and each has its additions.
        assignment_count = math.comb(len(front) + means.shape[1] - 1, len(front))
        if (len(means) - MAX_FRONT_SIZE - 1) * assignment_count > MAX_SCENARIOS:
            raise ProblemError(
                f"This problem has over {MAX_SCENARIOS:,} scenarios, which is the limit: it has "
                f"{len(means):,} arms, and at least {len(front) + 1} are on the Pareto front."
            )
        front.append(remaining[0])
        remaining = remaining[1:][_compute_min_gap(means[remaining[0]], means[remaining[1:]]) <= 1]
    for index, arm in enumerate(front):
        tied = _compute_min_gap(means[arm], means[front]) >= -1
        tied[index] = False
        if tied.any():
            raise ProblemError(
                f"The answer is undefined: {get_label(labels, arm)} is at least as good as "
                f"{get_label(labels, front[tied.argmax()])} in every objective, and tied in one."
            )
    return np.sort(front)


def _compute_min_gap(leader: Array, others: Array) -> Array:
    """Return the minimum of leader − other over the objectives, in units of rounding error."""
    rounding = EPSILON * (np.abs(leader) + np.abs(others))
    gaps = np.divide(leader - others, rounding, out=np.zeros_like(others), where=rounding > 0)
    return gaps.min(axis=1)


def enumerate_scenarios(
    means: Array, scales: Array, front: Array
) -> tuple[DominanceConstraints, Array, Array]:
    """Return the constraints, and each scenario's perturbed arm and set. Removals come first."""
    size, d = len(front), means.shape[1]
    dominated = np.setdiff1d(np.arange(len(means)), front)
    assignment_count = math.comb(size + d - 1, size) if dominated.size else 0
    validate_scenario_count(size * (size - 1) + len(dominated) * assignment_count, MAX_SCENARIOS)
    assignments = _find_optimal_assignments(
        (means[front] - means[front[0]]) * scales, assignment_count
    )
    order = np.lexsort((-means[front, assignments], assignments))
    constraints = DominanceConstraints(
        starts=np.r_[d * np.arange(size), d * size + size * np.arange(assignment_count + 1)],
        arms=np.r_[np.repeat(front, d), front[order].ravel()],
        objectives=np.r_[np.tile(np.arange(d), size), np.sort(assignments).ravel()],
    )
    removed, remover = np.nonzero(~np.eye(size, dtype=bool))
    perturbed_arms = np.r_[front[remover], np.repeat(dominated, assignment_count)]
    return (
        constraints,
        perturbed_arms,
        np.r_[removed, size + np.tile(np.arange(assignment_count), len(dominated))],
    )


def _find_optimal_assignments(front: Array, assignment_count: int) -> Array:
    """Return the maps φ from the front to the objectives that can minimise an addition's cost.

    A perturbed arm with the new mean u exceeds arm i in the objective where mᵢ − u is least. That
    map minimises Σ m_{i,φ(i)} among those that use each objective as often as it does, so one
    assignment problem finds it.
    """
    from scipy.optimize import linear_sum_assignment

    assignments = np.empty((assignment_count, len(front)), dtype=np.int64)
    multisets = combinations_with_replacement(range(front.shape[1]), len(front))
    with show_progress("Listing scenarios", assignment_count) as report:
        for row, objectives in zip(range(assignment_count), multisets):
            assignments[row] = np.take(objectives, linear_sum_assignment(front[:, objectives])[1])
            report(row)
    return assignments
