"""The builder of bandits with independent arms."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from dynamics.arrays import EPSILON, Array
from dynamics.errors import ProblemError
from dynamics.games.building import finalize_game, get_labels, reject_answer, validate_variances
from dynamics.games.families import FAMILIES, Family
from dynamics.games.frames import index_by_labels, validate_same_order
from dynamics.games.game import Game
from dynamics.games.limits import validate_gap_range
from dynamics.games.tasks import TASKS, THRESHOLD_INDEX, ComparisonSet, Items, build_comparisons
from dynamics.games.typed_numbers import export_typed
from dynamics.inputs import validate_array, validate_choice
from dynamics.models.registry import delegate_building
from dynamics.models.unstructured.game import UnstructuredGame


def bandit(
    means: ArrayLike,
    model: str = "gaussian",
    *,
    task: str | None = None,
    k: int | None = None,
    threshold: float | None = None,
    epsilon: float | None = None,
    control: int | None = None,
    answer: int | None = None,
    answers: Iterable[str] | None = None,
    answer_labels: Iterable[str] | None = None,
    structure: Iterable[str] | None = None,
    costs: ArrayLike | None = None,
    variances: ArrayLike | None = None,
    known_variances: bool = True,
    labels: Iterable[str] | None = None,
    p0: ArrayLike | None = None,
    mu0: ArrayLike | None = None,
) -> Game:
    """Build the pure-exploration game of a bandit with K independent arms.

    Each scenario is one way in which the answer to `task` could be wrong. Its D(p) is the minimum
    of Σᵢ pᵢ KL(meansᵢ, ϑᵢ) over the means ϑ in that scenario.

    Parameters
    ----------
    means : array_like, shape (K,)
        The mean reward of each arm. For the task "pareto" the shape is (K, d), with a column for
        each of d objectives, all of which are maximised. With `answers` it may be (K, d) too.
    model : {"gaussian", "bernoulli", "poisson", "exponential"}, default "gaussian"
        The family of the reward distributions.
    task : str, default "best-arm"
        What is to be identified:

        - "best-arm": the arm with the highest mean;
        - "top-k": the `k` arms with the highest means;
        - "threshold": the arms whose means exceed `threshold`;
        - "beat-control": the arms whose means exceed that of the arm `control`;
        - "epsilon-best-arm": any arm less than `epsilon` below the best;
        - "pareto": the arms that no other arm dominates (Gaussian only).
    k : int, optional
        The number of arms to select. Required by "top-k".
    threshold : float, optional
        The value with which each mean is compared. Required by "threshold".
    epsilon : float, optional
        The positive tolerance ε. Required by "epsilon-best-arm".
    control : int, optional
        The control arm, numbered from 1. Required by "beat-control".
    answer : int, optional
        The correct answer to certify, numbered from 1: an entry of `answers`, or an arm for
        "epsilon-best-arm". The default is the one with the least characteristic time T*.
    answers : iterable of str, optional
        One statement for each possible answer, in place of `task`, such as "min(m1, m2) > m3".
        A statement compares piecewise-linear expressions in the means m1, m2, ….
    answer_labels : iterable of str, optional
        A name for each of `answers`.
    structure : iterable of str, optional
        Statements that the truth and every alternative satisfy, such as "lipschitz(m, 0.1)".
    costs : array_like, shape (K,), default 1
        The cost of one sample of each arm. p is then the share of the budget, and T* is a cost.
    variances : float or array_like, shape (K,), default 1
        The known variances of Gaussian rewards. For the task "pareto" there is one for each
        objective. The other families take none.
    known_variances : bool, default True
        If False, an alternative may change the variances of Gaussian rewards too. This needs a
        task other than "pareto", and no `answers` or `structure`.
    labels : iterable of str, optional
        A name for each arm. The default is the text index of a data frame, or "arm 1", "arm 2", …
    p0 : array_like, shape (K,), optional
        The default initial allocation, with positive entries that sum to 1. Uniform if omitted.
    mu0 : array_like, shape (n_scenarios,), optional
        The default initial mixture of scenarios, which sums to 1. Uniform if omitted.

    Returns
    -------
    Game
        The game, for `solve`, `integrate`, `iterate`, `learn`, `check` and `derive`.

    Raises
    ------
    ProblemError
        If a mean is outside the family's range, a tie leaves the answer undefined, a key does not
        belong to the task, or the problem exceeds a size limit.

    See Also
    --------
    linear_bandit : Arms whose means are linear in an unknown vector.
    half_space_game : Scenarios given as half-spaces.

    References
    ----------
    .. [1] A. Garivier and E. Kaufmann, "Optimal best arm identification with fixed confidence",
       Conference on Learning Theory, 2016.

    Examples
    --------
    >>> import fwsp
    >>> game = fwsp.bandit([1.0, 0.5, 0.0], task="top-k", k=2)
    >>> game.scenario_labels
    ['arm 3 beats arm 1', 'arm 3 beats arm 2']
    >>> game.D([0.25, 0.25, 0.5]).round(4).tolist()
    [0.0833, 0.0208]
    """
    model = validate_choice("model", model, FAMILIES)
    if (delegated_game := delegate_building(bandit, locals())) is not None:
        return delegated_game
    family = FAMILIES[model]
    task = validate_choice("task", "best-arm" if task is None else task, TASKS)
    if model != "gaussian" and variances is not None:
        raise ProblemError(f"The model {model!r} takes no variances: its means determine them.")
    reject_answer(task, answer)
    means = index_by_labels(means)
    names = get_labels(labels, means)
    validate_same_order(means=(means, "index"), variances=(variances, "index"))
    values = validate_array("means", means, 1)
    items = Items(values, EPSILON * np.abs(values), names)
    _validate_means(family, items)
    settings = {"k": k, "threshold": threshold, "epsilon": epsilon, "control": control}
    comparisons = build_comparisons(task, items, **settings)
    arm_variances = validate_variances(variances, len(values))
    if threshold is not None:
        _validate_threshold(family, comparisons.threshold)
    _validate_gaps(comparisons, arm_variances)
    problem = {"model": model, "means": export_typed(means, values), "task": task, **settings}
    game = UnstructuredGame(
        name=f"{model} bandit",
        problem={**problem, "variances": None if variances is None else arm_variances},
        n_arms=len(values),
        n_scenarios=len(comparisons.first),
        labels=names,
        model=model,
        means=values,
        variances=arm_variances,
        comparisons=comparisons,
    )
    return finalize_game(game, p0, mu0)


def _validate_means(family: Family, items: Items) -> None:
    if not (is_valid := family.is_valid_mean(items.means)).all():
        arm = int(is_valid.argmin())
        raise ProblemError(
            f"The mean of {items.get_label(arm)} is {items.means[arm]:g}, "
            f"but {family.name} means must be {family.range_description}."
        )


def _validate_threshold(family: Family, threshold: float) -> None:
    if not family.is_valid_mean(np.nextafter(threshold, [-np.inf, np.inf])).all():
        raise ProblemError(
            f"No {family.name} mean can cross the threshold {threshold:g}: "
            f"a mean must be {family.range_description}."
        )


def _validate_gaps(comparisons: ComparisonSet, variances: Array) -> None:
    means, first, second = comparisons.items.means, comparisons.first, comparisons.second
    is_pair = second != THRESHOLD_INDEX
    gaps = means[first] - np.where(is_pair, means[second], comparisons.threshold)
    deviations = np.sqrt(variances[first] + is_pair * variances[second])
    validate_gap_range(gaps, deviations, comparisons.describe_scenario)
