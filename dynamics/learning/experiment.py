"""`learn`: validate the arguments, run the replications, and collect them in a `Study`."""

from collections.abc import Callable, Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
from numpy.typing import ArrayLike

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.games.game import Game, validate_game
from dynamics.inputs import validate_array, validate_choice, validate_float, validate_integer
from dynamics.learning.dispatch import run_replications
from dynamics.learning.model import BanditModel
from dynamics.learning.plugins import UserPosterior, View
from dynamics.learning.replication import ExperimentConfig, Replication
from dynamics.learning.rules import LEARNERS
from dynamics.learning.stopping import MAX_ROUNDS, THRESHOLDS
from dynamics.learning.study import Study

if TYPE_CHECKING:
    from distributed import Client

DEFAULT_CHECKPOINT_COUNT = 48
MAX_REPLICATIONS = 10**6
MAX_RECORDED_VALUES = 10**8


def learn(
    game: Game,
    algorithm: str | Callable[[View], int] | type = "fwsp",
    rounds: int = 10**5,
    replications: int = 64,
    seed: int = 0,
    workers: int | None = None,
    delta: float | None = None,
    stopping: str = "proved",
    scheduler: "str | Client | None" = None,
    out: str | PathLike[str] | None = None,
    *,
    options: Mapping[str, float | str | None] | None = None,
    posterior: UserPosterior | type[UserPosterior] | None = None,
    at: ArrayLike | None = None,
) -> Study:
    """Simulate a learner that identifies a bandit's answer from noisy rewards.

    Each replication starts with one pull of each arm, and has its own random stream, so the results
    do not depend on `workers` or `scheduler`.

    Parameters
    ----------
    game : Game
        A bandit from `bandit`, `linear_bandit` or `load`.
    algorithm : str or callable, default "fwsp"
        One of "fwsp", "peps", "thompson", "top-two", "track-and-stop", "fws", "lingame",
        "lingape", "top-two-ids", "eb-tc", "lucb", "rage", "successive-halving", "oracle" and
        "uniform". Or a function, a callable object or its class, which takes a `View` and returns
        the index of the next arm.
    rounds : int, default 100000
        The maximum number of pulls in a replication, from the number of arms to 10¹².
    replications : int, default 64
        The number of independent runs.
    seed : int, default 0
        The non-negative seed from which each replication's random stream is derived.
    workers : int, optional
        The number of local workers. The default is the core count, or 1 if a plug-in is used.
    delta : float, optional
        The error probability of the generalised likelihood ratio stopping rule, in (0, 1). Without
        it, every replication runs for `rounds` rounds.
    stopping : {"proved", "heuristic", "rule"}, default "proved"
        The stopping threshold. "heuristic" is log((log t + 1)/`delta`), which has no guarantee.
        With "rule" there is no such test, and only a plug-in's `View.stop` ends a run early.
    scheduler : str or distributed.Client, optional
        A Dask scheduler's address, or a client, to use instead of `workers`.
    out : str or path-like, optional
        A directory in which finished replications are stored, and from which they are reused.
    options : mapping, optional
        Options of the built-in `algorithm`, such as ``{"beta": 0.2}`` for "top-two".
    posterior : object or class, optional
        A posterior with the methods ``update(arm, reward)`` and ``sample(rng, size)``, from which
        the rule samples instead of the built-in posterior.
    at : array_like of int, optional
        The rounds to record, in addition to the last. The default is up to 48 log-spaced rounds.

    Returns
    -------
    Study
        The pull counts, efficiencies and errors of each replication in each recorded round.

    Raises
    ------
    ProblemError
        If an argument is invalid, or the algorithm is not defined for the game.
    BudgetError
        If a worker process dies, or the cluster cancels the work.

    References
    ----------
    .. [1] Liu, Qin and You (2025), "Pure Exploration via Frank-Wolfe Self-Play", Algorithm 1.
    .. [2] Garivier and Kaufmann (2016), "Optimal Best Arm Identification with Fixed Confidence".

    Examples
    --------
    >>> import fwsp
    >>> study = fwsp.learn(fwsp.load("three-arm"), "fwsp", rounds=10_000, replications=4)
    >>> study.allocation.round(2)
    array([0.  , 0.67, 0.33])
    """
    model = create_learning_model(game)
    replication_count = validate_integer("replications", replications, 1, MAX_REPLICATIONS)
    config, label = create_config(
        model, algorithm, options, posterior, rounds, at, seed, delta, stopping
    )
    validate_record_size([config], replication_count)
    return run_study(config, label, replication_count, workers, scheduler, out)


def create_learning_model(game: Game) -> BanditModel:
    """Return the learners' model of `game`, or raise `ProblemError` if it has none."""
    validate_game(game)
    if (model := game.create_bandit_model()) is None:
        raise ProblemError(
            f"The learners need a bandit with a reward model, and {game!r:.80} does not have one."
        )
    return model


def create_config(
    model: BanditModel,
    algorithm: Any,
    options: Any,
    posterior: Any,
    rounds: Any,
    at: Any,
    seed: Any,
    delta: Any,
    stopping: Any,
) -> tuple[ExperimentConfig, str]:
    """Validate these arguments of `learn`, and return them with the learner's label."""
    algorithm, options, label = _resolve_learner(model, algorithm, options or {}, posterior)
    stopping = validate_choice("stopping", stopping, THRESHOLDS)
    checkpoints = _build_checkpoints(model, rounds, at)
    seed, delta = validate_integer("seed", seed), _validate_delta(delta, stopping)
    config = ExperimentConfig(
        model, algorithm, options, posterior, checkpoints, seed, delta, stopping
    )
    return config, label


def count_recorded_values(configs: list[ExperimentConfig], replication_count: int) -> int:
    """Return the number of values that the studies of `configs` record."""
    return replication_count * sum(
        len(config.checkpoints) * (config.model.n_arms + 2) for config in configs
    )


def validate_record_size(configs: list[ExperimentConfig], replication_count: int) -> None:
    """Raise `ProblemError` if the studies would record more than `MAX_RECORDED_VALUES`."""
    if count_recorded_values(configs, replication_count) > MAX_RECORDED_VALUES:
        raise ProblemError(
            f"{replication_count * len(configs):,} replications of "
            f"{max(config.model.n_arms for config in configs):,} arms at "
            f"{len(configs[0].checkpoints):,} rounds exceed the limit of {MAX_RECORDED_VALUES:,} "
            "recorded numbers: list fewer rounds in `at`."
        )


def run_study(
    config: ExperimentConfig,
    label: str,
    replication_count: int,
    workers: int | None,
    scheduler: "str | Client | None",
    out: str | PathLike[str] | None,
) -> Study:
    """Run the replications of `config`, and collect them in a `Study`."""
    model, delta = config.model, config.delta
    workers = _resolve_worker_count(config, workers, scheduler)
    optimum, value = model.optimum  # Solved once here, and cached for the workers.
    results = run_replications(config, replication_count, label, workers, scheduler, out)
    runs = Replication(*map(np.array, zip(*results)))
    return Study(
        game=model.game,
        algorithm=label,
        seed=config.seed,
        delta=delta,
        stopping=None if delta is None else config.stopping,
        value=value,
        optimum=optimum,
        t=config.checkpoints,
        counts=runs.counts,
        efficiencies=runs.efficiency,
        log_posterior_errors=runs.log_posterior_error,
        wrong=runs.is_wrong,
        stopped=runs.is_stopped,
        designs=runs.design,
        borrowed=int(runs.fallback_count.sum()),
    )


def _resolve_learner(
    model: BanditModel, algorithm: Any, options: Mapping[str, Any], posterior: Any
) -> tuple[Any, dict[str, Any], str]:
    """Return the algorithm, all its options, and a label that lists the non-default ones."""
    if posterior is not None and not (
        hasattr(posterior, "update") and hasattr(posterior, "sample")
    ):
        raise ProblemError(
            "A posterior needs the methods update(arm, reward) and sample(rng, size)."
        )
    name = (
        _get_plugin_name(algorithm)
        if callable(algorithm)
        else validate_choice("algorithm", algorithm, LEARNERS)
    )
    defaults: Mapping[str, Any] = {}
    if not callable(algorithm):
        _validate_rule(model, name, posterior)
        algorithm, defaults = name, LEARNERS[name].options
    if not isinstance(options, Mapping):
        raise ProblemError(f"options must map names to values, not be {options!r:.40}.")
    if options and not defaults:
        raise ProblemError(f"{name} takes no options.")
    overrides = {
        validate_choice(f"option of {name}", key, defaults): value for key, value in options.items()
    }
    label_parts = [
        f"{key}={value}" for key, value in sorted(overrides.items()) if value != defaults[key]
    ]
    label_parts += [] if posterior is None else [f"posterior={_get_plugin_name(posterior)}"]
    return (
        algorithm,
        {**defaults, **overrides},
        f"{name} ({', '.join(label_parts)})" if label_parts else name,
    )


def _get_plugin_name(plugin: Any) -> str:
    return getattr(plugin, "__name__", type(plugin).__name__)


def _validate_rule(model: BanditModel, name: str, posterior: Any) -> None:
    rule = LEARNERS[name]
    if rule.tasks:
        _validate_task(model, name, rule.tasks)
    elif not (model.is_pairwise or rule.supports_any_game):
        names = ", ".join(key for key, other in LEARNERS.items() if other.supports_any_game)
        raise ProblemError(
            f"{name} is defined only for games whose scenarios compare two means under known "
            f"variances, with one correct answer and no structure. This game takes {names}."
        )
    if rule.requires_gaussian and model.family.name != "gaussian":
        raise ProblemError(
            f"{name} measures distance by least squares, so it is defined for Gaussian and "
            f"linear bandits, not for {model.family.name} rewards."
        )
    has_targets = (
        model.item_indices[0] > 0
        if model.is_pairwise
        else model.game.problem.get("targets") is not None
    )
    if rule.pulls_answer_items and has_targets:
        raise ProblemError(
            f"{name} pulls the items that it compares, so it is not defined for targets "
            "that differ from the arms."
        )
    if posterior is not None and not rule.uses_posterior_samples:
        raise ProblemError(f"{name} never draws from a posterior, so it takes no `posterior`.")


def _validate_task(model: BanditModel, name: str, tasks: tuple[str, ...]) -> None:
    problem = model.game.problem
    if model.is_pairwise:
        is_defined = ("best-arm" if model.top_count == 1 else model.comparisons.task) in tasks
    else:
        is_defined = (
            problem.get("task") == "epsilon-best-arm" in tasks
            and model.has_known_variances
            and problem["model"] != "logistic"
            and all(problem.get(key) is None for key in ("structure", "costs"))
        )
    if not is_defined:
        raise ProblemError(
            f"{name} is defined only for the task {' or '.join(tasks)}, without costs, answers, "
            "structure, unknown variances or a logistic model."
        )


def _build_checkpoints(model: BanditModel, rounds: Any, at: Any) -> Array:
    first_round = model.initial_pulls * model.n_arms
    rounds = validate_integer("rounds", rounds, 1, MAX_ROUNDS)
    if rounds < first_round:
        raise ProblemError(
            f"rounds must be at least {first_round}, since a run starts with "
            + ("one pull" if model.initial_pulls == 1 else f"{model.initial_pulls} pulls")
            + " of each arm."
        )
    if at is None:
        checkpoints = np.geomspace(first_round, rounds, DEFAULT_CHECKPOINT_COUNT).round().tolist()
    else:
        requested = validate_array("at", np.atleast_1d(at), 1)
        checkpoints = [validate_integer("A round in at", t, first_round, rounds) for t in requested]
    return np.unique(np.array([*checkpoints, rounds], dtype=np.int64))


def _validate_delta(delta: Any, stopping: str) -> float | None:
    if delta is None:
        if stopping == "heuristic":
            raise ProblemError(f"The {stopping} stopping rule needs a delta.")
        return None
    if not 0 < (delta := validate_float("delta", delta)) < 1:
        raise ProblemError(f"delta must lie strictly between 0 and 1, not {delta:g}.")
    return delta


def _resolve_worker_count(config: ExperimentConfig, workers: Any, scheduler: Any) -> int:
    """Return `workers`, which defaults to 1 for a plug-in and otherwise to the core count."""
    if workers is None:
        return 1 if config.has_plugin else joblib.cpu_count()
    if scheduler is not None:
        raise ProblemError(
            "A Dask cluster has its own workers: give workers or scheduler, not both."
        )
    return validate_integer("workers", workers, 1, 4096)
