"""`compare_learners`: one study for each game, learner and δ, and the tables of their runs."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from itertools import product
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from dynamics.errors import ProblemError
from dynamics.games.game import Game, validate_game
from dynamics.inputs import validate_integer
from dynamics.learning import experiment
from dynamics.learning.plugins import UserPosterior, View
from dynamics.learning.replication import ExperimentConfig, Simulation
from dynamics.learning.study import Study
from dynamics.learning.tables import ComparisonTable, Row, comparison_table, format_csv
from dynamics.progress import refresh_progress, show_progress
from dynamics.results import Result, format_count, format_html
from dynamics.saved_format import register_saved_type

if TYPE_CHECKING:
    from distributed import Client
    from pandas import DataFrame

Algorithm: TypeAlias = str | Callable[[View], int] | type
Options: TypeAlias = Mapping[str, float | str | None]
LearnerSpecification: TypeAlias = Algorithm | tuple[Algorithm, Options]

MAX_STUDIES = 10**5


@register_saved_type("learner-comparison", "studies instances")
@dataclass(repr=False, eq=False)
class LearnerComparison(Result):
    """The studies of several learners, games and δ, as returned by `compare_learners`.

    Attributes
    ----------
    studies : list of Study
        One for each game, learner and δ, in that order, with δ varying fastest.
    instances : list of str
        The name of the game of each study. Different games have different names.

    Examples
    --------
    >>> import fwsp
    >>> table = fwsp.compare_learners(fwsp.bandit([2, 0]), "uniform", [0.1, 0.01], replications=4)
    >>> [study.delta for study in table.studies]
    [0.1, 0.01]
    """

    exported = ("instances", "studies")

    studies: list[Study]
    instances: list[str]

    @property
    def rows(self) -> list[Row]:
        """One record for each game, learner, δ and replication, with the columns of `to_frame`."""
        return [row for pair in zip(self.instances, self.studies) for row in _build_run_rows(*pair)]

    @property
    def means(self) -> ComparisonTable:
        """The mean and the 95% interval of each quantity, with one row for each study."""
        rows = comparison_table(self.studies).rows
        return ComparisonTable(
            [row | {"problem": name} for row, name in zip(rows, self.instances)], True
        )

    def to_frame(self) -> "DataFrame":
        """Return one row for each game, learner, δ and replication.

        Returns
        -------
        pandas.DataFrame
            The columns are game, learner, delta, replication (from 0), stopped, stopping_time (NaN
            if the run never stopped), rounds (the pulls made), cost, wrong, efficiency,
            log_posterior_error, and lower_bound, which is `Study.lower_bound`.

        Examples
        --------
        >>> import fwsp
        >>> table = fwsp.compare_learners(fwsp.bandit([2, 0]), "uniform", 0.1, replications=4)
        >>> table.to_frame()["stopped"].tolist()
        [True, True, True, True]
        """
        import pandas

        nullable_columns = ("delta", "stopping_time", "lower_bound")
        return pandas.DataFrame(self.rows).astype(dict.fromkeys(nullable_columns, float))

    def csv(self) -> str:
        """Format the rows of `to_frame` as CSV.

        Returns
        -------
        str
            A header and one line for each replication. ``means.csv()`` has one for each study.

        Examples
        --------
        >>> import fwsp
        >>> table = fwsp.compare_learners(fwsp.bandit([2, 0]), "uniform", 0.1, replications=4)
        >>> table.csv()[:30]
        'game,learner,delta,replication'
        """
        return format_csv(self.rows)

    def latex(self, quantities: Iterable[str] | None = None) -> str:
        """Format the means for the LaTeX package booktabs, with a column for the instance.

        Parameters
        ----------
        quantities : str or iterable of str, optional
            The columns, as for `ComparisonTable.latex`. The default is the efficiency, the error
            rate and, with a δ, the stopping time.

        Returns
        -------
        str
            A tabular environment.

        Examples
        --------
        >>> import fwsp
        >>> table = fwsp.compare_learners(fwsp.bandit([2, 0]), "uniform", 0.1, replications=4)
        >>> "Instance & Learner & Stopping time" in table.latex("stopping_time")
        True
        """
        default = ("efficiency", "error_rate", "stopping_time")
        return self.means.latex(default if quantities is None else quantities)

    def summary(self) -> str:
        """Describe the comparison as text.

        Returns
        -------
        str
            The settings, the table of means with 95% intervals, and any warnings.

        Examples
        --------
        >>> import fwsp
        >>> table = fwsp.compare_learners(fwsp.bandit([2, 0]), "uniform", 0.1, replications=4)
        >>> table.summary().splitlines()[0]
        '4 replications of at most 100,000 rounds, seed 0, delta = 0.1; 95% intervals'
        """
        settings, warnings = self._format_annotations()
        return "\n".join([settings, repr(self.means), *warnings])

    def _repr_html_(self) -> str:
        settings, warnings = self._format_annotations()
        return format_html(settings, self.means.format_display_rows(), *warnings)

    def _format_annotations(self) -> tuple[str, list[str]]:
        """Return the line of settings, and the distinct warnings of the studies."""
        first = self.studies[0]
        deltas = dict.fromkeys(f"{study.delta:g}" for study in self.studies if study.delta)
        settings = (
            f"{format_count(first.replications, 'replication')} of {'at most ' * bool(deltas)}"
            f"{first.rounds:,} rounds, seed {first.seed}"
            + f", delta = {', '.join(deltas)}"
            * bool(deltas)
        )
        warnings = dict.fromkeys(line for study in self.studies for line in study.list_warnings())
        return f"{settings}; 95% intervals", list(warnings)


def _build_run_rows(instance: str, study: Study) -> list[Row]:
    columns = {
        "replication": range(study.replications),
        "stopped": study.stopped.tolist(),
        "stopping_time": [int(time) if time < math.inf else None for time in study.stopping_times],
        "rounds": study.counts[:, -1].sum(axis=1).tolist(),
        "cost": study.total_costs.tolist(),
        "wrong": study.wrong[:, -1].tolist(),
        "efficiency": study.efficiencies[:, -1].tolist(),
        "log_posterior_error": study.log_posterior_errors[:, -1].tolist(),
        "lower_bound": [study.lower_bound] * study.replications,
    }
    key = {"game": instance, "learner": study.algorithm, "delta": study.delta}
    return [key | dict(zip(columns, values)) for values in zip(*columns.values())]


def compare_learners(
    games: Game | Iterable[Game] | Mapping[str, Game],
    learners: Algorithm | Iterable[LearnerSpecification] | Mapping[str, LearnerSpecification],
    deltas: float | Iterable[float | None] | None = None,
    rounds: int = 10**5,
    replications: int = 64,
    seed: int = 0,
    workers: int | None = None,
    stopping: str = "proved",
    scheduler: "str | Client | None" = None,
    out: str | PathLike[str] | None = None,
    *,
    options: Options | None = None,
    posterior: UserPosterior | type[UserPosterior] | None = None,
    at: ArrayLike | None = None,
) -> LearnerComparison:
    """Run `learn` for each game, learner and δ, after validating every combination.

    The studies use common random numbers: in one replication of one game, the n-th reward of an arm
    is the same for every learner and every δ.

    Parameters
    ----------
    games : Game, iterable of Game, or mapping of str to Game
        The bandits. The keys of a mapping replace their names.
    learners : str, callable, iterable or mapping
        Each is an `algorithm` of `learn`, or a pair such as ``("top-two", {"beta": 0.2})``. The
        keys of a mapping replace their names.
    deltas : float or iterable of float, optional
        The error probabilities. Without them, every replication runs for `rounds` rounds.
    rounds, replications, seed, stopping : optional
        As for `learn`, for each study.
    workers, scheduler : optional
        As for `learn`. The replications of a study run in parallel, and the studies in sequence.
    out : str or path-like, optional
        A directory in which finished replications are stored. A later call reuses them, even with
        more games, learners, deltas or replications.
    options, posterior : optional
        As for `learn`, for every learner.
    at : array_like of int, optional
        As for `learn`. If its default would record over 10⁸ numbers, only the last round is kept.

    Returns
    -------
    LearnerComparison
        The studies, with the methods ``to_frame()``, ``csv()`` and ``latex()``.

    Raises
    ------
    ProblemError
        If an argument is invalid, or a learner is not defined for a game.
    BudgetError
        If a worker process dies, or the cluster cancels the work.

    Examples
    --------
    >>> import fwsp
    >>> games = [fwsp.bandit([2, 0]), fwsp.bandit([2, 1, 0])]
    >>> table = fwsp.compare_learners(games, ["fwsp", "uniform"], [0.1, 0.01], replications=4)
    >>> len(table.rows)
    32
    """
    named_games, named_learners = _list_named("games", games), _list_named("learners", learners)
    delta_list = [delta for _, delta in _list_named("deltas", deltas)]
    replication_count = validate_integer(
        "replications", replications, 1, experiment.MAX_REPLICATIONS
    )
    if (study_count := len(named_games) * len(named_learners) * len(delta_list)) > MAX_STUDIES:
        raise ProblemError(f"{study_count:,} studies exceed the limit of {MAX_STUDIES:,}.")
    for _, game in named_games:
        validate_game(game)
    instances = _number_duplicates([name or game.name for name, game in named_games])
    configs: list[ExperimentConfig] = []
    labels: dict[int, str] = {}
    with show_progress("compare_learners", study_count) as report_progress:
        for instance, (_, game) in zip(instances, named_games):
            try:
                model = experiment.create_learning_model(game)
                for (index, (name, learner)), delta in product(
                    enumerate(named_learners), delta_list
                ):
                    algorithm, merged = _split_learner(learner, options)
                    config, label = experiment.create_config(
                        model, algorithm, merged, posterior, rounds, at, seed, delta, stopping
                    )
                    if isinstance(config.algorithm, str):
                        Simulation(config, 0)  # A rule validates its options as it is created.
                    configs.append(config)
                    labels[index] = name or label
                    refresh_progress()
            except ProblemError as error:
                raise ProblemError(f"On {instance}: {error}") from None
        if len({config.delta for config in configs}) < len(delta_list):
            raise ProblemError(f"deltas must be distinct, not {delta_list!r:.60}.")
        value_count = experiment.count_recorded_values(configs, replication_count)
        if at is None and value_count > experiment.MAX_RECORDED_VALUES:
            configs = [config._replace(checkpoints=config.checkpoints[-1:]) for config in configs]
        experiment.validate_record_size(configs, replication_count)
        keys = list(product(instances, _number_duplicates(list(labels.values())), delta_list))
        studies = []
        for config, (_, label, _) in zip(configs, keys):
            studies.append(
                experiment.run_study(config, label, replication_count, workers, scheduler, out)
            )
            report_progress(len(studies))
    return LearnerComparison(studies, [instance for instance, _, _ in keys])


def _list_named(parameter: str, values: Any) -> list[tuple[str | None, Any]]:
    """Return one value, or each of several, with its key if `values` is a mapping."""
    if isinstance(values, np.ndarray):
        values = values.tolist()
    named: list[tuple[str | None, Any]] = [(None, values)]
    if isinstance(values, Mapping):
        named = [(str(name), value) for name, value in values.items()]
    elif isinstance(values, Iterable) and not (isinstance(values, str) or _has_options(values)):
        named = [(None, value) for value in values]
    if not named:
        raise ProblemError(f"{parameter} must not be empty.")
    return named


def _has_options(learner: Any) -> bool:
    is_pair = isinstance(learner, (tuple, list)) and len(learner) == 2
    return is_pair and isinstance(learner[1], Mapping)


def _split_learner(learner: Any, options: Any) -> tuple[Any, Any]:
    """Return the algorithm of `learner`, and the common `options` overridden by its own."""
    if not _has_options(learner):
        return learner, options
    is_valid = options is None or isinstance(options, Mapping)
    return learner[0], {**(options or {}), **learner[1]} if is_valid else options


def _number_duplicates(names: list[str]) -> list[str]:
    """Append its 1-based index to each repeated name, until all are distinct."""
    while max((counts := Counter(names)).values()) > 1:
        names = [
            name if counts[name] == 1 else f"{name} ({index})"
            for index, name in enumerate(names, 1)
        ]
    return names
