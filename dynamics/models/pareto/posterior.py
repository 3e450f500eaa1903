"""The learners' model of a Pareto game. An answer is a front, and the values are the means.

The scenarios of a front assign its arms to objectives in the cheapest way, which depends on the
instance. `_set_instance` restores that optimum by cancelling cycles of reassignments.
"""

import math
from typing import Any

import numpy as np

from dynamics._jit import Struct, compiled, kernel
from dynamics._linalg.vectors import copy_vector, fill_vector
from dynamics.arrays import EPSILON, Array, Flags, IndexTable, Indices, Matrix, Vector
from dynamics.errors import ProblemError
from dynamics.games.families import GAUSSIAN, Family
from dynamics.games.game import Game
from dynamics.learning.catalog.model import NO_SCENARIO_FIELDS, AnswerKey, CatalogModel
from dynamics.learning.stopping import (
    StoppingThreshold,
    create_mixture_threshold,
    create_peeling_threshold,
    select_lowest_threshold,
)
from dynamics.models.pareto.builder import build_pareto_game
from dynamics.models.pareto.game import ParetoGame, ParetoState, form_next_pool, get_entry_range
from dynamics.models.pareto.scenarios import enumerate_scenarios, find_pareto_front
from dynamics.models.unstructured.game import MIN_WEIGHT
from dynamics.models.unstructured.posterior import (
    compute_independent_slopes,
    create_independent_fields,
)


class FrontScenarios(Struct):
    """A game's state whose means are overwritten, and the graph of moves between objectives."""

    game: ParetoState
    flat_means: Vector
    front: Indices
    is_in_front: Flags
    move_costs: Matrix
    """The least change of cost when one arm moves from an objective to another."""
    move_entries: IndexTable
    potentials: Vector
    predecessors: Indices


@kernel
def _cancel_cycle(state: FrontScenarios, start: int, end: int, tolerance: float) -> bool:
    """Apply a cycle of moves that lowers the cost of the entries from `start` to `end`, if any."""
    game, costs, d = state.game, state.move_costs, len(state.potentials)
    for source in range(d):
        fill_vector(costs[source], math.inf)
    for entry in range(start, end):
        means, source = game.means[game.arms[entry]], game.objectives[entry]
        for target in range(d):
            cost = means[target] * game.scales[target] - means[source] * game.scales[source]
            if cost < costs[source, target]:
                costs[source, target], state.move_entries[source, target] = cost, entry
    fill_vector(state.potentials, 0.0)
    node = -1
    for _ in range(d):  # Bellman–Ford: a change in the last pass proves a negative cycle.
        node = -1
        for source in range(d):
            for target in range(d):
                potential = state.potentials[source] + costs[source, target] + tolerance
                if potential < state.potentials[target]:
                    state.potentials[target], state.predecessors[target] = potential, source
                    node = target
        if node < 0:
            return False
    for _ in range(d):
        node = state.predecessors[node]
    target = node
    while True:
        source = state.predecessors[target]
        game.objectives[state.move_entries[source, target]] = target
        target = source
        if target == node:
            return True


@kernel
def _sort_entries(game: ParetoState, start: int, end: int) -> None:
    """Sort the entries by objective, and then by decreasing mean."""
    arms, objectives = game.arms, game.objectives
    for entry in range(start + 1, end):
        arm, objective, slot = arms[entry], objectives[entry], entry
        while slot > start and (
            objectives[slot - 1] > objective
            or (
                objectives[slot - 1] == objective
                and game.means[arms[slot - 1], objective] < game.means[arm, objective]
            )
        ):
            arms[slot], objectives[slot], slot = arms[slot - 1], objectives[slot - 1], slot - 1
        arms[slot], objectives[slot] = arm, objective


@compiled
def _set_instance(state: FrontScenarios, values: Vector, weights: Vector) -> None:
    game = state.game
    copy_vector(state.flat_means, values)
    for i in range(len(weights)):
        game.weights[i] = max(weights[i], MIN_WEIGHT)
    tolerance = 0.0
    for arm in state.front:
        for objective in range(len(game.scales)):
            tolerance = max(
                tolerance, 64 * EPSILON * abs(game.means[arm, objective]) * game.scales[objective]
            )
    for index in range(len(state.front), len(game.starts) - 1):
        while _cancel_cycle(state, game.starts[index], game.starts[index + 1], tolerance):
            pass
        _sort_entries(game, game.starts[index], game.starts[index + 1])


@compiled
def _project_onto_scenario(state: FrontScenarios, x: int, divergences: Vector) -> float:
    game, distance = state.game, 0.0
    fill_vector(divergences, 0.0)
    entry, end = get_entry_range(game, x)
    while entry < end:
        entry = form_next_pool(game, x, entry)
        for a in range(game.pool_size):
            arm, divergence = game.members[a], game.deviations[a] ** 2 / 2
            distance += game.weights[arm] * divergence
            if len(divergences) > 0:
                divergences[arm] += divergence
    return distance


@compiled
def _get_closest(state: FrontScenarios, x: int, out: Vector) -> None:
    game = state.game
    copy_vector(out, state.flat_means)
    entry, end = get_entry_range(game, x)
    while entry < end:
        objective = game.objectives[entry]
        entry = form_next_pool(game, x, entry)
        for a in range(game.pool_size):
            index = game.members[a] * len(game.scales) + objective
            out[index] -= game.deviations[a] / game.scales[objective]


@compiled
def _contains_values(state: FrontScenarios, x: int, values: Vector) -> float:
    game, d = state.game, len(state.potentials)
    start, end = get_entry_range(game, x)
    for entry in range(start, end):
        objective = game.objectives[entry]
        if (
            not values[game.perturbed_arms[x] * d + objective]
            >= values[game.arms[entry] * d + objective]
        ):
            return 0.0
    return 1.0


@compiled
def _is_excluded(state: FrontScenarios, values: Vector) -> float:
    """Return 1 if the arms that an arm of the front dominates are exactly the others."""
    d = len(state.potentials)
    for arm in range(len(state.is_in_front)):
        is_dominated = False
        for other in state.front:
            objective = 0
            while objective < d and values[other * d + objective] > values[arm * d + objective]:
                objective += 1
            is_dominated |= objective == d
        if is_dominated == state.is_in_front[arm]:
            return 0.0
    return 1.0


class ParetoBanditModel(CatalogModel):
    """Gaussian rewards with one output for each objective."""

    def __init__(self, game: ParetoGame) -> None:
        self._set_rewards(game, game.means, np.tile(game.variances, (game.n_arms, 1)))
        self.true_values, self.true_front = game.means.ravel().copy(), tuple(game.front.tolist())
        self.value_count, self.output_count = game.means.size, len(game.variances)
        self.max_answer_size, self.answer_index_count, self.answer_size = (
            game.n_arms,
            game.n_arms,
            0,
        )

    @property
    def family(self) -> Family:
        """The Gaussian family."""
        return GAUSSIAN

    def create_posterior_fields(self) -> dict[str, Any]:
        """Return an independent posterior for each mean."""
        fields = create_independent_fields(GAUSSIAN, np.zeros(self.value_count), self.output_count)
        return {**fields, "compute_slopes": compute_independent_slopes}

    def create_proved_threshold(self, delta: float) -> StoppingThreshold:
        """Bound all the means, or for each arm those that decide whether it is dominated."""
        K, d = self.n_arms, self.output_count
        thresholds = [
            create_mixture_threshold(delta, K * d),
            create_peeling_threshold(delta, K, max(2 * d, K - 1 + d)),
        ]
        return select_lowest_threshold(thresholds, K * d)

    @property
    def parameter_count(self) -> int:
        """The number of means."""
        return self.value_count

    def compute_sample_means(self, samples: Array) -> Array:
        """Return `samples`."""
        return samples

    def find_answers(self, values: Array) -> list[AnswerKey]:
        """Return the front of `values`, unless a tie leaves it undefined."""
        try:
            return [tuple(find_pareto_front(self.compute_means(values), None).tolist())]
        except ProblemError:
            return []

    def find_true_answers(self) -> list[AnswerKey]:
        """Return the true front."""
        return [self.true_front]

    def create_scenario_fields(self, key: AnswerKey | None) -> tuple[dict[str, Any], int]:
        """Return the removals from the front `key` and the additions to it."""
        if key is None:
            return NO_SCENARIO_FIELDS, 0
        (K, d), front = self.means.shape, np.array(key, np.int64)
        means, scales = np.zeros((K, d)), 1 / np.sqrt(self.variances[0])
        constraints, perturbed_arms, set_indices = enumerate_scenarios(means, scales, front)
        game = ParetoState(
            means=means,
            mean_residuals=means.copy(),
            scales=scales,
            **constraints._asdict(),
            perturbed_arms=perturbed_arms,
            constraint_set_indices=set_indices,
            weights=np.empty(K),
            mu=np.empty(0),
            block_indices=np.empty(0, np.int64),
            members=np.empty(len(front) + 1, np.int64),
            deviations=np.empty(len(front) + 1),
        )
        state = FrontScenarios(
            game=game,
            flat_means=means.reshape(-1),
            front=front,
            is_in_front=np.isin(np.arange(K), front),
            move_costs=np.empty((d, d)),
            move_entries=np.zeros((d, d), np.int64),
            potentials=np.empty(d),
            predecessors=np.zeros(d, np.int64),
        )
        return {
            "state": state,
            "set_instance": _set_instance,
            "project": _project_onto_scenario,
            "get_closest": _get_closest,
            "contains": _contains_values,
            "is_excluded": _is_excluded,
        }, len(perturbed_arms)

    def build_answer_game(self, values: Array, key: AnswerKey) -> Game:
        """Build the Pareto game of the means `values`."""
        return build_pareto_game(self.compute_means(values), variances=self.variances[0])
