"""`Study`: the replications that `learn` returns, and their statistics."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.games.game import Game
from dynamics.inputs import validate_choice, validate_float
from dynamics.learning.intervals import Curve, Estimate, estimate_mean, estimate_proportion
from dynamics.results import FrameData, Result, format_vector, split_columns
from dynamics.saved_format import register_saved_type

# Each quantity's range; None marks a proportion of runs.
QUANTITY_RANGES = {
    "allocation": (0.0, 1.0),
    "efficiency": (0.0, 1.0),
    "log_posterior_error": (-math.inf, 0.0),
    "exponent": (0.0, math.inf),
    "error_rate": None,
    "stopped": None,
    "stopping_time": (0.0, math.inf),
}


@register_saved_type(
    "study",
    "game algorithm seed delta stopping value optimum t counts efficiencies "
    "log_posterior_errors wrong stopped designs borrowed",
)
@dataclass(repr=False, eq=False)
class Study(Result):
    """The replications of one learner on one game, as returned by `learn`.

    A replication that has stopped repeats its last state in the later recorded rounds. The
    properties are means over the replications in the last round, unless they say otherwise.

    Attributes
    ----------
    game : Game
        The true instance.
    algorithm : str
        The learner's name, with its non-default options.
    seed : int
        The seed given to `learn`.
    delta : float or None
        The error probability of the stopping rule, if there is one.
    stopping : str or None
        The name of the stopping threshold, if there is one.
    value : float
        The value F* of the true instance.
    optimum : ndarray of shape (n_arms,)
        The optimal allocation p* of the true instance.
    t : ndarray of shape (n_checkpoints,)
        The recorded rounds.
    counts : ndarray of shape (replications, n_checkpoints, n_arms)
        The number of pulls of each arm.
    efficiencies : ndarray of shape (replications, n_checkpoints)
        minₓ D(allocation, x)/F*, which is 1 for an optimal allocation.
    log_posterior_errors : ndarray of shape (replications, n_checkpoints)
        The natural log of the posterior probability that the answer is not the true one.
    wrong : ndarray of bool, shape (replications, n_checkpoints)
        Whether the estimate's answer differs from the true one.
    stopped : ndarray of bool, shape (replications,)
        Whether the stopping rule ended the replication.
    designs : ndarray of shape (replications, n_arms)
        The time average of the rule's weights λ, or the allocation for a rule without weights.
    borrowed : int
        The alternatives sampled by the built-in posterior because the user's posterior gave none.

    Examples
    --------
    >>> import fwsp
    >>> study = fwsp.learn(fwsp.bandit([1, 0]), "uniform", rounds=100, replications=4, at=[10])
    >>> study.allocation.tolist(), study.counts.shape
    ([0.5, 0.5], (4, 2, 2))
    """

    internal_members = ("list_warnings",)
    exported = (
        *("algorithm", "rounds", "replications", "seed", "delta", "stopping", "value", "optimum"),
        *("allocation", "design", "efficiency", "log_posterior_error", "exponent", "error_rate"),
        *("mean_stopping_time", "never_stopped", "wrong_stops", "intervals", "borrowed"),
    )

    game: Game
    algorithm: str
    seed: int
    delta: float | None
    stopping: str | None
    value: float
    optimum: Array
    t: Array
    counts: Array
    efficiencies: Array
    log_posterior_errors: Array
    wrong: Array
    stopped: Array
    designs: Array
    borrowed: int = 0

    @property
    def rounds(self) -> int:
        """The maximum number of rounds in a replication."""
        return int(self.t[-1])

    @property
    def replications(self) -> int:
        """The number of replications."""
        return len(self.counts)

    def runs(self, quantity: str) -> Array:
        """Return a quantity for each replication and each recorded round.

        Parameters
        ----------
        quantity : str
            "allocation", "efficiency", "log_posterior_error", "exponent", "error_rate", "stopped"
            or "stopping_time".

        Returns
        -------
        ndarray of shape (replications, n_checkpoints)
            "allocation" has a third axis, for the arms.

        Raises
        ------
        ProblemError
            If `quantity` is invalid.

        Examples
        --------
        >>> import fwsp
        >>> study = fwsp.learn(fwsp.bandit([1, 0]), "uniform", rounds=100, replications=4, at=[10])
        >>> study.runs("efficiency").shape
        (4, 2)
        """
        return self._compute_runs(quantity, slice(None))

    def _compute_runs(self, quantity: str, rounds: slice) -> Array:
        pull_counts = self.counts[:, rounds].sum(axis=2)
        spent = self._convert_to_costs(self.counts[:, rounds])
        return {
            "allocation": lambda: spent / spent.sum(axis=2, keepdims=True),
            "efficiency": lambda: self.efficiencies[:, rounds],
            "log_posterior_error": lambda: self.log_posterior_errors[:, rounds],
            "exponent": lambda: np.abs(self.log_posterior_errors[:, rounds]) / spent.sum(axis=2),
            "error_rate": lambda: self.wrong[:, rounds],
            "stopped": lambda: self.stopped[:, None] & (pull_counts[:, -1:] <= self.t[rounds]),
            "stopping_time": lambda: pull_counts,
        }[validate_choice("quantity", quantity, QUANTITY_RANGES)]()

    def _convert_to_costs(self, counts: Array) -> Array:
        costs = self.game.problem.get("costs")
        return counts * (1 if costs is None else np.asarray(costs, float))

    def _get_final_runs(self, quantity: str) -> Array:
        return self._compute_runs(quantity, slice(-1, None))[:, 0]

    def curve(self, quantity: str, level: float = 0.95) -> Curve:
        """Return the mean of a quantity in each recorded round, with a pointwise interval.

        Parameters
        ----------
        quantity : str
            "allocation", "efficiency", "log_posterior_error", "exponent", "error_rate", "stopped"
            or "stopping_time".
        level : float, default 0.95
            The confidence level, at least 0.5 and less than 1.

        Returns
        -------
        Curve
            The named tuple (t, mean, low, high).

        Raises
        ------
        ProblemError
            If `quantity` or `level` is invalid.

        Examples
        --------
        >>> import fwsp
        >>> study = fwsp.learn(fwsp.bandit([1, 0]), "uniform", rounds=100, replications=4, at=[10])
        >>> study.curve("efficiency").mean.round(3).tolist()
        [1.0, 1.0]
        """
        return Curve(self.t, *_estimate_quantity(quantity, self.runs(quantity), level))

    def final(self, quantity: str, level: float = 0.95) -> Estimate:
        """Return the mean of a quantity in the last round, with its confidence interval.

        Parameters
        ----------
        quantity : str
            "allocation", "efficiency", "log_posterior_error", "exponent", "error_rate", "stopped"
            or "stopping_time".
        level : float, default 0.95
            The confidence level, at least 0.5 and less than 1.

        Returns
        -------
        Estimate
            (mean, low, high). For "stopping_time", `high` is infinite if a run never stopped.

        Raises
        ------
        ProblemError
            If `quantity` or `level` is invalid.

        Examples
        --------
        >>> import fwsp
        >>> study = fwsp.learn(fwsp.bandit([1, 0]), "uniform", rounds=100, replications=4, at=[10])
        >>> study.final("allocation").mean.tolist()
        [0.5, 0.5]
        """
        estimate = _estimate_quantity(quantity, self._get_final_runs(quantity), level)
        is_censored = validate_choice("quantity", quantity, QUANTITY_RANGES) == "stopping_time"
        return (
            estimate._replace(high=math.inf) if is_censored and not self.stopped.all() else estimate
        )

    @property
    def intervals(self) -> dict[str, list[Any]]:
        """The 95% confidence interval of each quantity in the last round."""
        return {
            quantity: list(self.final(quantity)[1:])
            for quantity in self._list_measured_quantities()
        }

    @property
    def allocation(self) -> Array:
        """The fraction of the pulls that each arm received, of shape (n_arms,)."""
        return self._get_final_runs("allocation").mean(axis=0)

    @property
    def design(self) -> Array:
        """The mean of `designs`, of shape (n_arms,)."""
        return self.designs.mean(axis=0)

    @property
    def efficiency(self) -> float:
        """The efficiency minₓ D(allocation, x)/F*, which is 1 for an optimal allocation."""
        return self._compute_final_mean("efficiency")

    @property
    def log_posterior_error(self) -> float:
        """The natural log of the posterior probability that the answer is not the true one."""
        return self._compute_final_mean("log_posterior_error")

    @property
    def exponent(self) -> float:
        """The rate −log(posterior error)/rounds, whose best possible limit is F*."""
        return self._compute_final_mean("exponent")

    @property
    def error_rate(self) -> float:
        """The fraction of replications whose recommended answer is wrong."""
        return self._compute_final_mean("error_rate")

    @property
    def stopping_times(self) -> Array:
        """The stopping time of each replication, which is infinite if it never stopped."""
        return np.where(self.stopped, self.counts[:, -1].sum(axis=1), np.inf)

    @property
    def total_costs(self) -> Array:
        """The cost of all pulls of each replication. Without `costs`, a pull costs 1."""
        return self._convert_to_costs(self.counts[:, -1]).sum(axis=1)

    @property
    def lower_bound(self) -> float | None:
        """T*·kl(δ, 1 − δ), the least mean cost of a δ-correct learner, or None without `delta`.

        It is 0 for δ ≥ 1/2. If several answers are correct, it is a bound only as δ → 0.
        """
        if (delta := self.delta) is None:
            return None
        return max(1 - 2 * delta, 0) * abs(math.log1p(-delta) - math.log(delta)) / self.value

    @property
    def mean_stopping_time(self) -> float | None:
        """The mean of min(stopping time, `rounds`), or None without `delta`."""
        return None if self.delta is None else self._compute_final_mean("stopping_time")

    @property
    def never_stopped(self) -> int | None:
        """The number of replications that reached `rounds`, or None without `delta`."""
        return None if self.delta is None else int(np.sum(~self.stopped))

    @property
    def wrong_stops(self) -> int | None:
        """The number of replications that stopped with a wrong answer, or None without `delta`."""
        return None if self.delta is None else int(np.sum(self.stopped & self.wrong[:, -1]))

    def _compute_final_mean(self, quantity: str) -> float:
        return float(self._get_final_runs(quantity).mean())

    def _list_measured_quantities(self) -> list[str]:
        return [name for name in QUANTITY_RANGES if self.delta or not name.startswith("stop")]

    def _build_frame_data(self) -> FrameData:
        """Return one row for each replication and recorded round."""
        return {
            "learner": self.algorithm,
            "replication": np.repeat(np.arange(self.replications), len(self.t)),
            "t": np.tile(self.t, self.replications),
            "rounds": self.counts.sum(axis=2).ravel(),
            "stopped": self.runs("stopped").ravel(),
            "wrong": self.wrong.ravel(),
            "efficiency": self.efficiencies.ravel(),
            "log_posterior_error": self.log_posterior_errors.ravel(),
        } | split_columns("pulls", self.counts.reshape(-1, self.counts.shape[2]))

    def summary(self) -> str:
        """Describe the study as text.

        Returns
        -------
        str
            The settings, the final quantities with 95% intervals, and any warnings.

        Examples
        --------
        >>> import fwsp
        >>> study = fwsp.learn(fwsp.bandit([1, 0]), "uniform", rounds=100, replications=4, at=[10])
        >>> study.summary().splitlines()[1]
        '4 replications of 100 rounds, seed 0; 95% intervals'
        """
        rounds = f"{'at most ' if self.delta else ''}{self.rounds:,} rounds"
        lines = [
            f"{self.algorithm} on {self.game!r}",
            f"{self.replications:,} replications of {rounds}, seed {self.seed}; 95% intervals",
            f"allocation  {format_vector(self.allocation, 3)}",
            f"optimum     {format_vector(self.optimum, 3)}",
            f"efficiency  {self._format_estimate('efficiency')}",
            f"exponent    {self._format_estimate('exponent')}, against F* = {self.value:.4g}",
            f"error rate  {self._format_estimate('error_rate')}",
        ]
        return "\n".join(lines + self._format_stopping() + self.list_warnings())

    def _format_estimate(self, quantity: str, number_format: str = ".4g") -> str:
        mean, low, high = self.final(quantity)
        return f"{mean:{number_format}}" + (
            "" if math.isnan(low) else f" [{low:{number_format}}, {high:{number_format}}]"
        )

    def _format_stopping(self) -> list[str]:
        if self.delta is None:
            return []
        rule = f"delta = {self.delta:g}, {self.stopping} threshold"
        wrong = f"{self.wrong_stops:,} of {self.replications:,} runs stopped with a wrong answer."
        if not self.never_stopped:
            return [
                f"stops after {self._format_estimate('stopping_time', ',.0f')} rounds ({rule})",
                wrong,
            ]
        return [
            f"stops after at least {self.mean_stopping_time:,.0f} rounds ({rule})",
            wrong,
            f"{self.never_stopped:,} of {self.replications:,} runs never stopped; raise rounds.",
        ]

    def list_warnings(self) -> list[str]:
        """Return the warnings with which `summary` ends.

        Returns
        -------
        list of str
            One sentence for each.

        Examples
        --------
        >>> import fwsp
        >>> fwsp.learn(fwsp.bandit([1, 0]), "uniform", rounds=100, replications=4).list_warnings()
        []
        """
        warnings = []
        if self.stopping == "heuristic":
            warnings.append("The heuristic threshold has no guarantee on its error rate.")
        if self.borrowed:
            fraction = self.borrowed / self.counts[:, -1].sum()
            warnings.append(
                f"In {fraction:.1%} of rounds no draw of your posterior had another answer, "
                "and the built-in posterior gave the challenger."
            )
        return warnings


def validate_studies(studies: Study | Iterable[Study]) -> list[Study]:
    """Return one study or several as a non-empty list, or raise `ProblemError`."""
    study_list = list(studies) if isinstance(studies, Iterable) else [studies]
    if not study_list or not all(isinstance(study, Study) for study in study_list):
        raise ProblemError(f"One or more results of learn are needed, not {studies!r:.60}.")
    return study_list


def _estimate_quantity(quantity: str, samples: Array, level: float) -> Estimate:
    bounds = QUANTITY_RANGES[validate_choice("quantity", quantity, QUANTITY_RANGES)]
    level = validate_float("level", level, 0.5, 1 - 1e-12)
    return (
        estimate_proportion(samples, level)
        if bounds is None
        else estimate_mean(samples, level, *bounds)
    )
