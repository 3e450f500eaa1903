"""`iterate`, and the run that it returns."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.games.game import Game, Measures, validate_game
from dynamics.inputs import validate_array, validate_choice, validate_float, validate_integer
from dynamics.iterates.custom_rule import CUSTOM_RULE, UpdateRule, run_custom_rule
from dynamics.iterates.driver import IterationDriver
from dynamics.iterates.harmonic_time import compute_harmonic_time, find_last_iterate
from dynamics.iterates.step_sizes import DEFAULT_STEP_SIZES, StepSize, validate_step_sizes
from dynamics.iterates.steps import RULES
from dynamics.iterates.weighted_driver import WeightedDriver
from dynamics.progress import run_in_slices
from dynamics.results import FrameData, Result, format_vector, split_columns
from dynamics.saved_format import register_saved_type

# Up to this n, the counts can be recovered from p, and one step exceeds the tie tolerance.
MAX_N = 10**12
DEFAULT_CHECKPOINT_COUNT = 400
MIN_CHECKPOINT_COUNT = 16
DEFAULT_MAX_ENTRIES = 8_000_000
MAX_ENTRIES = 200_000_000


@register_saved_type("run", "game rule n0 seed n p mu t _measures gap step_size temperature clocks")
@dataclass(repr=False, eq=False)
class Run(Result):
    """The iterates at checkpoints that are evenly spaced in log n, from the start to the last step.

    Attributes
    ----------
    game : Game
        The game that was played.
    rule : str
        The update rule, or "custom" for a Python function.
    n0 : int
        The index of the first iterate.
    seed : int or None
        The seed of the tie-break.
    n : ndarray of int, shape (checkpoint_count,)
        The index of the iterate at each checkpoint.
    p : ndarray, shape (checkpoint_count, n_arms)
        The allocation at each checkpoint.
    mu : ndarray, shape (checkpoint_count, n_scenarios)
        The skeptic's strategy. Under the vanilla rule, it only averages the skeptic's choices.
    step_size : tuple of str
        The step sizes of p and of μ, as expressions in n.
    temperature : float
        The temperature of the logit replies, or 0 for best responses.
    clocks : ndarray, shape (checkpoint_count, 2), or None
        The sums of the step sizes of p and of μ before each checkpoint. None in a run with the
        default step size, a built-in rule and no temperature.

    Examples
    --------
    >>> import fwsp
    >>> run = fwsp.iterate(fwsp.bandit([1, 0]), 1000, checkpoints=3)
    >>> run.n.tolist(), run.p[-1].tolist()
    ([2, 45, 1002], [0.5, 0.5])
    """

    internal_members = ("create_driver",)
    exported = (
        *("rule", "steps", "n0", "seed", "step_size", "temperature"),
        *("n", "t", "p", "mu", "V", "gap", "F", "min_D"),
    )

    game: Game
    rule: str
    n0: int
    seed: int | None
    n: Array
    p: Array
    mu: Array
    step_size: tuple[str, str] = DEFAULT_STEP_SIZES
    temperature: float = 0.0
    clocks: Array | None = None

    @property
    def steps(self) -> int:
        """The number of steps taken."""
        return int(self.n[-1] - self.n0)

    @cached_property
    def t(self) -> Array:
        """The flow's time at each checkpoint, which is the sum of p's step sizes so far."""
        return compute_harmonic_time(self.n, self.n0) if self.clocks is None else self.clocks[:, 0]

    @cached_property
    def _measures(self) -> Measures:
        columns, row_count = np.empty((len(Measures._fields), len(self.p))), 0

        def measure_slice(slice_length: int) -> int | None:
            nonlocal row_count
            rows = slice(row_count, row_count := row_count + slice_length)
            columns[:, rows] = self.game.measure(self.p[rows], self.mu[rows])
            return row_count if row_count < len(self.p) else None

        run_in_slices("Measuring", len(self.p), measure_slice)
        return Measures(*columns)

    @property
    def V(self) -> Array:
        """The Lyapunov function V(p, μ) at each checkpoint."""
        return self._measures.V

    @property
    def F(self) -> Array:
        """The payoff F(p, μ) at each checkpoint."""
        return self._measures.F

    @property
    def min_D(self) -> Array:
        """The value min D(p) at each checkpoint, which is a lower bound on F*."""
        return self._measures.min_D

    @cached_property
    def gap(self) -> Array:
        """The duality gap max F(·, μ) − min D(p) at each checkpoint, computed on first use."""
        from dynamics.equilibrium import duality_gap

        return duality_gap(self.game, self.p, self.mu)[0]

    def compute_counts(self) -> Array:
        """Compute how often each arm and each scenario has been chosen.

        Returns
        -------
        ndarray, shape (checkpoint_count, n_arms + n_scenarios)
            The arms' counts and then the scenarios', which are integers up to rounding error.

        Raises
        ------
        ProblemError
            If the run has its own step size, a temperature or a custom rule.
        """
        self._require_counts()
        rows = np.hstack([self.p, self.mu])
        return self.n[:, None] * rows - self.n0 * rows[0]

    def create_driver(self) -> IterationDriver:
        """Return a driver at the start of this run, with which its steps can be replayed."""
        self._require_counts()
        return IterationDriver(
            self.game, self.rule, self.n0, np.hstack([self.p[0], self.mu[0]]), self.seed
        )

    def _require_counts(self) -> None:
        if self.clocks is not None:
            raise ProblemError(
                "This needs a run of update (4), with the default step_size, a built-in rule and "
                "no temperature."
            )

    def __call__(self, t: ArrayLike) -> tuple[Array, Array]:
        """Interpolate linearly between the two consecutive iterates around each time.

        Only checkpoints are stored, so the steps since the previous checkpoint are replayed. A
        custom rule is not kept, so its run is interpolated between the checkpoints.

        Parameters
        ----------
        t : float or array_like
            Times from 0 to `self.t[-1]`.

        Returns
        -------
        p, mu : ndarray
            The strategies, with the shape of `t` followed by (n_arms,) or (n_scenarios,).

        Raises
        ------
        ProblemError
            If a time is outside the run.

        Examples
        --------
        >>> import fwsp
        >>> fwsp.iterate(fwsp.bandit([1, 0]), 10)(0)[0].tolist()
        [0.5, 0.5]
        """
        times = validate_array("t", np.ravel(t), 1)
        if times.min() < 0 or times.max() > self.t[-1]:
            invalid_time = times.min() if times.min() < 0 else times.max()
            raise ProblemError(
                f"The run covers t from 0 to {self.t[-1]:.9g}, not {invalid_time:.9g}."
            )
        if self.clocks is None:
            n = find_last_iterate(times, self.n0)
            next_n = np.minimum(n + 1, self.n[-1])
            before, after = np.split(self._replay_iterates(np.r_[n, next_n]), 2)
            fraction = (times - compute_harmonic_time(n, self.n0)) * (n + 1)
            rows = before + fraction[:, None] * (after - before)
        else:
            rows = self._interpolate_weighted(times)
        rows = rows.reshape(*np.shape(t), -1)
        return rows[..., : self.game.n_arms], rows[..., self.game.n_arms :]

    def _interpolate_weighted(self, times: Array) -> Array:
        points = np.hstack([self.p, self.mu])
        if self.rule == CUSTOM_RULE:
            return np.column_stack([np.interp(times, self.t, column) for column in points.T])
        driver = WeightedDriver(self.game, self.rule, self.step_size, self.temperature, self.seed)
        checkpoints = np.searchsorted(self.t, times, side="right") - 1
        rows = points[checkpoints]
        for k in np.unique(checkpoints[times > self.t[checkpoints]]):
            rows[checkpoints == k] = driver.interpolate_points(
                points[k], self.n[k], self.n[k + 1], times[checkpoints == k] - self.t[k]
            )
        return rows

    def _replay_iterates(self, n: Array) -> Array:
        checkpoint_steps, order = np.unique(n, return_inverse=True)
        checkpoints = np.searchsorted(self.n, checkpoint_steps, side="right") - 1
        driver, stored_counts, counts = self.create_driver(), np.rint(self.compute_counts()), []
        for k in np.unique(checkpoints):
            driver.resume_from(self.n[k], stored_counts[k])
            counts.append(driver.record_counts(checkpoint_steps[checkpoints == k]))
        return ((driver.state.start + np.vstack(counts)) / checkpoint_steps[:, None])[order]

    def _build_frame_data(self) -> FrameData:
        """Return one row for each checkpoint."""
        measures = {name: getattr(self, name) for name in ("n", "t", "V", "F", "min_D")}
        return measures | split_columns("p", self.p) | split_columns("mu", self.mu)

    def summary(self) -> str:
        """Return the settings and the last iterate as a few lines of text."""
        settings = ""
        if self.step_size != DEFAULT_STEP_SIZES:
            first, second = self.step_size
            sizes = first if first == second else f"{first} for p and {second} for mu"
            settings += f"step size {sizes}\n"
        if self.temperature:
            settings += f"logit replies at temperature {self.temperature:g}\n"
        return (
            f"{self.steps:,} {self.rule} steps on {self.game.name}, "
            f"from n = {self.n0:,} (t = {self.t[-1]:.4g})\n{settings}"
            f"p     = {format_vector(self.p[-1])}\n"
            f"mu    = {format_vector(self.mu[-1])}\n"
            f"min D = {self.min_D[-1]:.9g}, F = {self.F[-1]:.9g}, V = {self.V[-1]:.3g}"
        )


def iterate(
    game: Game,
    steps: int,
    n0: int | None = None,
    rule: str | UpdateRule = "simultaneous",
    *,
    p0: ArrayLike | None = None,
    mu0: ArrayLike | None = None,
    seed: int | None = None,
    checkpoints: int | None = None,
    step_size: StepSize | tuple[StepSize, StepSize] | None = None,
    temperature: float = 0.0,
) -> Run:
    """Run Frank–Wolfe self-play, the discrete update (4).

    At iterate n the experimenter selects the arm with the largest entry of ∇ₚF(p, μ), and the
    skeptic selects the scenario with the least D(p). Each strategy then moves 1/(n + 1) of the way
    to its selection. `step_size`, `temperature` and a custom `rule` change this update.

    Parameters
    ----------
    game : Game
        The game to play.
    steps : int
        The number of steps, from 0 to 10¹².
    n0 : int, optional
        The index of the start, from 1 to 10¹². The default is the number of arms.
    rule : {"simultaneous", "alternating", "vanilla"} or callable, default "simultaneous"
        Under "alternating" the skeptic moves first. "vanilla" is Frank–Wolfe on min D. A function
        receives a state with the attributes `n`, `t`, `p`, `mu`, `D`, `g` and `game`, and returns
        (q, nu), the points towards which p and μ move. Each is a probability vector or an index.
    p0 : array_like, shape (n_arms,), optional
        The initial allocation, with positive entries. The default is the game's start.
    mu0 : array_like, shape (n_scenarios,), optional
        The skeptic's initial strategy. The default is the game's start.
    seed : int, optional
        The seed with which ties are broken at random. By default the lowest index is selected.
    checkpoints : int, optional
        How many iterates to store, at least 2. The default is 400, or fewer for a very large game.
    step_size : str, float or a pair of them, optional
        The fraction of the way that a strategy moves at iterate n, as an expression in n with
        values in (0, 1]. A pair gives those of p and of μ. The default is "1/(n + 1)".
    temperature : float, default 0
        If it is a positive T, p moves towards softmax(g/T) and μ towards softmax(−D/T).

    Returns
    -------
    Run
        The iterates at the checkpoints.

    Raises
    ------
    ProblemError
        If an argument is invalid, or D or its gradient is not finite at an iterate.

    References
    ----------
    M. Frank and P. Wolfe, "An algorithm for quadratic programming", Naval Research Logistics
    Quarterly 3, 1956.

    Examples
    --------
    >>> import fwsp
    >>> run = fwsp.iterate(fwsp.load("three-arm"), 10**5)
    >>> run.p[-1].round(3).tolist()
    [0.0, 0.667, 0.333]
    >>> run = fwsp.iterate(fwsp.load("three-arm"), 1000, step_size=0.01, temperature=0.1)
    >>> round(float(run.t[-1]), 9)
    10.0
    """
    validate_game(game)
    n0 = game.n_arms if n0 is None else validate_integer("n0", n0, 1, MAX_N)
    steps = validate_integer("steps", steps, 0, MAX_N)
    rule_name = CUSTOM_RULE if callable(rule) else validate_choice("rule", rule, RULES)
    step_sizes = validate_step_sizes(step_size)
    temperature = validate_float("temperature", temperature, 0)
    seed = None if seed is None else validate_integer("seed", seed)
    start = np.hstack(game.start(p0, mu0))
    n = _select_checkpoints(n0, steps, checkpoints, len(start))
    clocks: Array | None = None
    if callable(rule):
        if temperature or seed is not None:
            raise ProblemError("A custom rule selects the replies, so omit temperature and seed.")
        rows, clocks = run_custom_rule(game, rule, step_sizes, start, n)
    elif temperature or step_sizes != DEFAULT_STEP_SIZES:
        driver = WeightedDriver(game, rule_name, step_sizes, temperature, seed)
        rows, clocks = driver.record_points(start, n0, n, reevaluate=True)
    else:
        rows = IterationDriver(game, rule_name, n0, start, seed).record_counts(n, reevaluate=True)
        rows += n0 * start
        rows /= n[:, None]
    rows[0] = start
    p, mu = rows[:, : game.n_arms], rows[:, game.n_arms :]
    return Run(game, rule_name, n0, seed, n, p, mu, step_sizes, temperature, clocks)


def _select_checkpoints(n0: int, steps: int, count: int | None, width: int) -> Array:
    """Return at most `count` distinct values of n, evenly spaced in log n where possible."""
    if count is None:
        count = min(
            DEFAULT_CHECKPOINT_COUNT, max(MIN_CHECKPOINT_COUNT, DEFAULT_MAX_ENTRIES // width)
        )
    else:
        count = validate_integer("checkpoints", count, 2, MAX_ENTRIES // width)
    ranks = np.arange(min(count, steps + 1))
    offsets = n0 * np.expm1(np.linspace(0, np.log1p(steps / n0), len(ranks)))
    step_counts = np.maximum(np.rint(offsets).astype(np.int64), ranks)
    step_counts[-1] = steps
    return n0 + step_counts
