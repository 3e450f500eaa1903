"""The builders of linear bandits, and of the Gaussian tasks that are solved as linear bandits."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dynamics.arrays import EPSILON
from dynamics.errors import ProblemError
from dynamics.games.building import finalize_game, get_labels, reject_answer, validate_variances
from dynamics.games.frames import index_by_labels, validate_same_order
from dynamics.games.game import Game
from dynamics.games.tasks import TASKS, Items, build_comparisons
from dynamics.games.typed_numbers import export_cells, export_typed, read_cells
from dynamics.inputs import validate_array, validate_choice
from dynamics.models.linear.design import LinearDesign
from dynamics.models.linear.epsilon_answers import build_epsilon_game
from dynamics.models.linear.game import LinearGame
from dynamics.models.linear.half_spaces import build_half_space_comparisons
from dynamics.models.registry import delegate_building

# Independent Gaussian arms are represented by a linear bandit with one dimension for each arm.
MAX_INDEPENDENT_ARMS = 1_000


def linear_bandit(
    arms: ArrayLike,
    theta: ArrayLike,
    *,
    model: str = "linear",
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
    targets: ArrayLike | None = None,
    variances: ArrayLike | None = None,
    labels: Iterable[str] | None = None,
    target_labels: Iterable[str] | None = None,
    p0: ArrayLike | None = None,
    mu0: ArrayLike | None = None,
) -> Game:
    """Build the pure-exploration game of a linear or logistic bandit.

    Arm i has the feature vector aᵢ, the mean reward aᵢ·θ and the variance σᵢ². Each scenario is a
    half-space of parameters with a normal y and a margin Δ from θ. It has D(p) = Δ²/(2 yᵀM⁻¹y),
    where M = Σᵢ pᵢaᵢaᵢᵀ/σᵢ².

    Parameters
    ----------
    arms : array_like, shape (K, d)
        The feature vectors of the K arms that can be sampled, as rows.
    theta : array_like, shape (d,)
        The true parameter θ.
    model : {"linear", "logistic"}, default "linear"
        With "logistic" the rewards are Bernoulli, with the means 1/(1 + exp(−aᵢ·θ)).
    task : str, default "best-arm"
        What is to be identified among the targets:

        - "best-arm": the target with the highest mean;
        - "top-k": the `k` targets with the highest means;
        - "threshold": the targets whose means exceed `threshold`;
        - "beat-control": the targets whose means exceed that of the target `control`;
        - "epsilon-best-arm": any target less than `epsilon` below the best.
    k : int, optional
        The number of targets to select. Required by "top-k".
    threshold : float, optional
        The value with which each mean is compared. Required by "threshold".
    epsilon : float, optional
        The positive tolerance ε. Required by "epsilon-best-arm".
    control : int, optional
        The control target, numbered from 1. Required by "beat-control".
    answer : int, optional
        The correct answer to certify, numbered from 1: an entry of `answers`, or a target for
        "epsilon-best-arm". The default is the one with the least characteristic time T*.
    answers : iterable of str, optional
        One statement for each possible answer, in place of `task`, such as "min(m1, m2) > m3".
        A statement compares piecewise-linear expressions in m1, m2, … and theta1, theta2, ….
    answer_labels : iterable of str, optional
        A name for each of `answers`.
    structure : iterable of str, optional
        Statements that the truth and every alternative satisfy, such as "bounded(theta, -1, 1)".
    costs : array_like, shape (K,), default 1
        The cost of one sample of each arm. p is then the share of the budget, and T* is a cost.
    targets : array_like, shape (n, d), optional
        The feature vectors to decide among, which must lie in the span of the arms. By default
        they are the arms.
    variances : float or array_like, shape (K,), default 1
        The known variance of each arm's rewards.
    labels : iterable of str, optional
        A name for each arm. The default is the text index of a data frame, or "arm 1", "arm 2", …
    target_labels : iterable of str, optional
        A name for each row of `targets`.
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
        If the shapes disagree, a tie leaves the answer undefined, a target is outside the span of
        the arms, the features are nearly dependent, or a key does not belong to the task.

    References
    ----------
    .. [1] M. Soare, A. Lazaric and R. Munos, "Best-arm identification in linear bandits", Advances
       in Neural Information Processing Systems, 2014.
    .. [2] T. Fiez, L. Jain, K. Jamieson and L. Ratliff, "Sequential experimental design for
       transductive linear bandits", Advances in Neural Information Processing Systems, 2019.

    Examples
    --------
    >>> import fwsp
    >>> game = fwsp.linear_bandit([[1, 0], [0, 1]], [1, 0], targets=[[1, 1], [0, 1]])
    >>> game.scenario_labels
    ['target 2 beats target 1']
    >>> game.D([0.5, 0.5]).round(12).tolist()
    [0.25]
    """
    model = validate_choice("model", model, ("linear", "logistic"))
    if (game := delegate_building(linear_bandit, locals())) is not None:
        return game
    arms, targets = index_by_labels(arms), index_by_labels(targets)
    design, problem = _read_linear_design(arms, theta, variances, labels)
    validate_same_order(
        arms=(arms, "columns"), theta=(theta, "index"), targets=(targets, "columns")
    )
    vectors, items = design.arms, design.create_items(design.arms, design.labels, "arm")
    if targets is not None:
        vectors = design.validate_vectors("targets", targets)
        items = design.create_items(vectors, get_labels(target_labels, targets, "target"), "target")
        cells = read_cells(targets, vectors)
        design.span.validate_membership(cells, items.get_label)
        problem |= {"targets": export_cells(cells), "target_labels": items.labels}
    elif target_labels is not None:
        raise ProblemError("There are target_labels, but no targets.")
    task = validate_choice("task", "best-arm" if task is None else task, TASKS)
    settings = {"k": k, "threshold": threshold, "epsilon": epsilon, "control": control}
    comparisons = build_comparisons(task, items, **settings)
    problem |= {"task": task, **settings, "variances": design.variances}
    if epsilon is not None:
        game = build_epsilon_game(design, vectors, comparisons, problem, answer)
    else:
        reject_answer(task, answer)
        game = design.build_game(vectors, comparisons, comparisons.threshold, problem)
    return finalize_game(game, p0, mu0)


def half_space_game(
    normals: ArrayLike,
    offsets: ArrayLike,
    *,
    means: ArrayLike | None = None,
    arms: ArrayLike | None = None,
    theta: ArrayLike | None = None,
    structure: Iterable[str] | None = None,
    costs: ArrayLike | None = None,
    variances: ArrayLike | None = None,
    scenario_labels: Iterable[str] | None = None,
    labels: Iterable[str] | None = None,
    p0: ArrayLike | None = None,
    mu0: ArrayLike | None = None,
) -> Game:
    """Build the game whose scenario x is the half-space {ϑ : normals[x]·ϑ ≤ offsets[x]}.

    The rewards are Gaussian. Give either `means` for independent arms, or `arms` and `theta` for a
    linear bandit. The true instance must lie outside every half-space.

    Parameters
    ----------
    normals : array_like, shape (X, d)
        The normal vector of each of X half-spaces. With `means`, d is the number of arms.
    offsets : array_like, shape (X,)
        The right-hand side of each inequality.
    means : array_like, shape (K,), optional
        The true means of K independent arms; K is at most 1,000.
    arms : array_like, shape (K, d), optional
        The feature vectors of a linear bandit's arms, as rows.
    theta : array_like, shape (d,), optional
        The true parameter of the linear bandit.
    structure : iterable of str, optional
        Statements that the truth and every alternative satisfy, as in `bandit`.
    costs : array_like, shape (K,), default 1
        The cost of one sample of each arm.
    variances : float or array_like, shape (K,), default 1
        The known variance of each arm's rewards.
    scenario_labels : iterable of str, optional
        A name for each half-space.
    labels : iterable of str, optional
        A name for each arm. The default is the text index of a data frame, or "arm 1", "arm 2", …
    p0 : array_like, shape (K,), optional
        The default initial allocation, with positive entries that sum to 1. Uniform if omitted.
    mu0 : array_like, shape (n_scenarios,), optional
        The default initial mixture of scenarios, which sums to 1. Uniform if omitted.

    Returns
    -------
    Game
        The game, with one scenario for each half-space.

    Raises
    ------
    ProblemError
        If the shapes disagree, a half-space contains the true instance, or a normal is zero or
        outside the span of the arms.

    Examples
    --------
    The alternative to "arm 1 exceeds arm 2 by more than 0.5" is one half-space.

    >>> import fwsp
    >>> fwsp.half_space_game([[1, -1]], [0.5], means=[1.5, 0]).D([0.5, 0.5]).round(12).tolist()
    [0.125]
    """
    normals, means, arms = map(index_by_labels, (normals, means, arms))
    if (arms is None) != (theta is None) or (means is None) == (arms is None):
        raise ProblemError("Half-spaces need either means, or both arms and theta.")
    keys = {**locals(), "model": "linear" if means is None else "gaussian", "task": "half-spaces"}
    if (game := delegate_building(half_space_game, keys)) is not None:
        return game
    validate_same_order(
        arms=(arms, "columns"), theta=(theta, "index"), normals=(normals, "columns")
    )
    validate_same_order(
        means=(means, "index"), variances=(variances, "index"), normals=(normals, "columns")
    )
    if means is None:
        design, problem = _read_linear_design(arms, theta, variances, labels)
    else:
        design, problem = _read_independent_design(means, variances, labels)
    names = get_labels(scenario_labels, normals, "scenario")
    vectors = design.validate_vectors("normals", normals)
    offsets = validate_array("offsets", offsets, 1)
    items = design.create_items(vectors, names, "scenario")
    comparisons = build_half_space_comparisons(vectors, offsets, items)
    cells = read_cells(normals, vectors)
    design.span.validate_membership(cells, items.get_label)
    problem |= {"task": comparisons.task, "normals": export_cells(cells), "offsets": offsets}
    problem |= {"variances": design.variances, "scenario_labels": names}
    return finalize_game(design.build_game(vectors, comparisons, offsets, problem), p0, mu0)


def build_gaussian_epsilon_game(
    means: ArrayLike,
    *,
    epsilon: float,
    answer: int | None = None,
    variances: ArrayLike | None = None,
    labels: Iterable[str] | None = None,
    p0: ArrayLike | None = None,
    mu0: ArrayLike | None = None,
) -> LinearGame:
    """Build the ε-best-arm game of independent Gaussian arms. The parameters are `bandit`'s."""
    means = index_by_labels(means)
    validate_same_order(means=(means, "index"), variances=(variances, "index"))
    design, problem = _read_independent_design(means, variances, labels)
    items = Items(design.theta, EPSILON * np.abs(design.theta), design.labels)
    comparisons = build_comparisons("epsilon-best-arm", items, epsilon=epsilon)
    problem |= {"task": comparisons.task, "epsilon": epsilon}
    problem |= {"variances": None if variances is None else design.variances}
    game = build_epsilon_game(design, design.arms, comparisons, problem, answer)
    return finalize_game(game, p0, mu0)


def _read_linear_design(
    arms: Any, theta: Any, variances: ArrayLike | None, labels: Iterable[str] | None
) -> tuple[LinearDesign, dict[str, Any]]:
    """Return the validated design, and the problem keys that describe it."""
    validate_same_order(arms=(arms, "index"), variances=(variances, "index"))
    names, features = get_labels(labels, arms), validate_array("arms", arms, 2)
    values, cells = validate_array("theta", theta, 1), read_cells(arms, features)
    design = LinearDesign(features, cells, values, validate_variances(variances, len(cells)), names)
    if hasattr(arms, "shape"):
        design.span.validate_precision(np.asarray(arms).dtype)
    problem = {"model": "linear", "arms": export_cells(cells), "theta": export_typed(theta, values)}
    return design, problem


def _read_independent_design(
    means: Any, variances: ArrayLike | None, labels: Iterable[str] | None
) -> tuple[LinearDesign, dict[str, Any]]:
    """Return the design whose arms are the unit vectors, and the problem keys that describe it."""
    names, values = get_labels(labels, means), validate_array("means", means, 1)
    if (count := len(values)) > MAX_INDEPENDENT_ARMS:
        raise ProblemError(
            f"This task is limited to {MAX_INDEPENDENT_ARMS:,} arms, and there are {count:,}."
        )
    arms = np.eye(count)
    design = LinearDesign(arms, arms, values, validate_variances(variances, count), names, "means")
    return design, {"model": "gaussian", "means": export_typed(means, values)}
