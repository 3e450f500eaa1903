"""The builder of Pareto games, which `bandit` calls for the task "pareto"."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from dynamics.games.building import finalize_game, get_labels, validate_variances
from dynamics.games.frames import index_by_labels, validate_same_order
from dynamics.games.limits import validate_gap_range
from dynamics.games.tasks.comparisons import validate_item_count
from dynamics.games.typed_numbers import export_typed
from dynamics.inputs import validate_array
from dynamics.models.pareto.game import ParetoGame
from dynamics.models.pareto.scenarios import enumerate_scenarios, find_pareto_front


def build_pareto_game(
    means: ArrayLike,
    *,
    variances: ArrayLike | None = None,
    labels: Iterable[str] | None = None,
    p0: ArrayLike | None = None,
    mu0: ArrayLike | None = None,
) -> ParetoGame:
    """Build the game of identifying the Pareto set. The parameters are those of `bandit`."""
    means = index_by_labels(means)
    names = get_labels(labels, means)
    validate_same_order(means=(means, "columns"), variances=(variances, "index"))
    values = validate_array("means", means, 2)
    variances = validate_variances(variances, values.shape[1], "objective")
    validate_item_count(len(values), "arm")
    front, deviations = find_pareto_front(values, names), np.sqrt(variances)
    varying = np.flatnonzero(ranges := np.ptp(values, axis=0))
    validate_gap_range(
        ranges[varying], deviations[varying], lambda index: f"objective {varying[index] + 1}"
    )
    constraints, perturbed_arms, set_indices = enumerate_scenarios(values, 1 / deviations, front)
    problem = {"model": "gaussian", "task": "pareto", "means": export_typed(means, values)}
    game = ParetoGame(
        name="Pareto bandit",
        problem={**problem, "variances": variances},
        n_arms=len(values),
        n_scenarios=len(perturbed_arms),
        labels=names,
        means=values,
        variances=variances,
        front=front,
        constraints=constraints,
        perturbed_arms=perturbed_arms,
        constraint_set_indices=set_indices,
    )
    return finalize_game(game, p0, mu0)
