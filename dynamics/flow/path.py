"""The result of `integrate`."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.flow.accuracy import estimate_error
from dynamics.flow.breakpoints import BreakpointKind
from dynamics.flow.lyapunov import compute_lyapunov_parts
from dynamics.flow.trajectory import Trajectory
from dynamics.games.game import Game
from dynamics.inputs import validate_array
from dynamics.results import FrameData, Result, format_vector, split_columns
from dynamics.saved_format import register_saved_type


@register_saved_type("mode", "start end arms scenarios implicit")
class Mode(NamedTuple):
    """An interval of time on which the supports of q and ν are constant.

    Attributes
    ----------
    start, end : float
        The ends of the interval.
    arms, scenarios : tuple of int
        The zero-based indices of the active arms and scenarios.
    implicit : bool
        Whether the interval is one implicit step, whose individual switches are not listed.

    Examples
    --------
    >>> import fwsp
    >>> path = fwsp.integrate(fwsp.load("three-arm"), at=[1, 2])
    >>> [mode.arms for mode in path.modes]
    [(2,), (1,), (1, 2)]
    """

    start: float
    end: float
    arms: tuple[int, ...]
    scenarios: tuple[int, ...]
    implicit: bool


@register_saved_type(
    "path", "game until tolerance seed p0 mu0 t p mu q nu dVdt trajectory V gap error modes"
)
@dataclass(repr=False, eq=False)
class Path(Result):
    """A solution of the flow, as returned by `integrate`, for K arms and X scenarios.

    Attributes
    ----------
    game : Game
        The game that was integrated.
    until : float
        The final time.
    tolerance : float
        The `tolerance` given to `integrate`.
    seed : int or None
        The `seed` given to `integrate`.
    p0, mu0 : ndarray of shape (K,) and (X,)
        The state at time 0.
    t : ndarray of shape (n,)
        The time of each row of the other arrays.
    p, mu : ndarray of shape (n, K) and (n, X)
        The allocation and the distribution over scenarios.
    q, nu : ndarray of shape (n, K) and (n, X)
        The selected best responses, p + ṗ/a and μ + μ̇/b at the speeds (a, b).
    dVdt : ndarray of shape (n,)
        The derivative of `V`, from the velocity and the game's derivatives. It is NaN inside an
        implicit step.
    trajectory : Trajectory
        The internal representation from which states are recomputed.

    Examples
    --------
    >>> import fwsp
    >>> path = fwsp.integrate(fwsp.load("three-arm"), at=[1, 2])
    >>> path.p.shape, path.switch_times.round(4)
    ((2, 3), array([0.9844, 1.429 ]))
    """

    internal_members = ("trajectory", "has_default_dynamics")
    exported = (
        *("t", "p", "mu", "q", "nu", "V", "dVdt", "gap", "error"),
        *("switch_times", "arrival_time", "unique", "implicit_share", "speeds", "temperature"),
    )

    game: Game
    until: float
    tolerance: float
    seed: int | None
    p0: Array
    mu0: Array
    t: Array
    p: Array
    mu: Array
    q: Array
    nu: Array
    dVdt: Array
    trajectory: Trajectory

    def __call__(self, t: ArrayLike) -> tuple[Array, Array]:
        """Return the state (p, μ) at the times `t`.

        Parameters
        ----------
        t : float or array_like of shape (n,)
            Times between 0 and `until`.

        Returns
        -------
        p, mu : ndarray
            Vectors if `t` is a scalar, and otherwise matrices with one row per time.

        Raises
        ------
        ProblemError
            If a time is not a number between 0 and `until`.

        Examples
        --------
        >>> import fwsp
        >>> path = fwsp.integrate(fwsp.load("three-arm"), at=[1, 2])
        >>> path(1.0)[0].round(4)
        array([0.1226, 0.1381, 0.7393])
        """
        return self._sample_sides(t, "z")

    def selection(self, t: ArrayLike) -> tuple[Array, Array]:
        """Return the best responses (q, ν) = (p + ṗ/a, μ + μ̇/b) at the times `t`.

        Parameters
        ----------
        t : float or array_like of shape (n,)
            Times between 0 and `until`.

        Returns
        -------
        q, nu : ndarray
            Vectors if `t` is a scalar, and otherwise matrices with one row per time.

        Raises
        ------
        ProblemError
            If a time is not a number between 0 and `until`.

        Examples
        --------
        >>> import fwsp
        >>> path = fwsp.integrate(fwsp.load("three-arm"), at=[1, 2])
        >>> path.selection(0.5)[0].round(4)
        array([0., 0., 1.])
        """
        return self._sample_sides(t, "w")

    def resolved(self, t: ArrayLike) -> Array:
        """Return whether each time in `t` is outside every implicit step.

        Parameters
        ----------
        t : float or array_like of shape (n,)
            Times between 0 and `until`.

        Returns
        -------
        ndarray of bool
            An array with the shape of `t`.

        Examples
        --------
        >>> import fwsp
        >>> path = fwsp.integrate(fwsp.load("three-arm"), at=[1, 2])
        >>> path.resolved([0.5, 1.5]).tolist()
        [True, True]
        """
        return self.trajectory.is_resolved(np.asarray(t, float))

    @property
    def speeds(self) -> tuple[float, float]:
        """The speeds (a, b) of p and μ."""
        return self.trajectory.settings.speeds

    @property
    def temperature(self) -> float:
        """The temperature T of the logit replies, or 0 for best responses."""
        return self.trajectory.settings.temperature

    @property
    def has_default_dynamics(self) -> bool:
        """Whether both speeds are 1 and the temperature is 0, as the paper's theorems assume."""
        return self.speeds == (1, 1) and not self.temperature

    @cached_property
    def V(self) -> Array:
        """The sum of `V_p` and `V_mu`, shape (n,). At equal speeds it is a Lyapunov function."""
        return self._compute_lyapunov_parts().sum(axis=1)

    @property
    def V_p(self) -> Array:
        """The part max g − p·g of V, with g = ∇ₚF, or T·KL(p‖q) at temperature T, shape (n,)."""
        return self._compute_lyapunov_parts()[:, 0]

    @property
    def V_mu(self) -> Array:
        """The part μ·D − min D of V, or T·KL(μ‖ν) at temperature T, shape (n,)."""
        return self._compute_lyapunov_parts()[:, 1]

    @property
    def V_bound(self) -> Array:
        """The bound on V in a concave game, shape (n,). By default it is V(0)e⁻ᵗ.

        At the speeds (a, b) it is (a·V_p(0) + b·V_mu(0))·e⁻ᵐᵗ/m, where m = min(a, b).
        """
        start, rate = np.concatenate([self.p0, self.mu0])[None], min(self.speeds)
        parts = compute_lyapunov_parts(self.game, start, self.temperature)[0]
        return parts @ self.speeds / rate * np.exp(-rate * self.t)

    @cached_property
    def gap(self) -> Array:
        """The duality gap max F(·, μ) − min D(p), computed by maximisation, shape (n,)."""
        from dynamics.equilibrium import duality_gap

        return duality_gap(self.game, self.p, self.mu)[0]

    @cached_property
    def error(self) -> Array:
        """An empirical upper bound on the error in any coordinate of p or μ, shape (n,)."""
        start, z = np.concatenate([self.p0, self.mu0]), np.hstack([self.p, self.mu])
        return estimate_error(self.trajectory, start, self.t, z)

    @cached_property
    def modes(self) -> list[Mode]:
        """The modes in order of time, which partition the interval from 0 to `until`."""
        times, K = self.trajectory.times.tolist(), self.game.n_arms
        kinds, active_sets = self.trajectory.kinds.tolist(), self.trajectory.iterate_active_sets()
        modes: list[Mode] = []
        for start, end, kind, index in zip(times, times[1:], kinds, active_sets):
            if kind == BreakpointKind.SAME_MODE:
                modes[-1] = modes[-1]._replace(end=end)
            else:
                arms, scenarios = index[index < K].tolist(), (index[index >= K] - K).tolist()
                is_implicit = kind >= BreakpointKind.ZENO_STEP
                modes.append(Mode(start, end, tuple(arms), tuple(scenarios), is_implicit))
        asymptote = self.trajectory.asymptote
        if asymptote is not None and asymptote.arrived:
            arms, scenarios = (np.flatnonzero(side).tolist() for side in np.split(asymptote.z, [K]))
            modes.append(Mode(asymptote.t, self.until, tuple(arms), tuple(scenarios), False))
        elif modes:
            modes[-1] = modes[-1]._replace(end=self.until)
        return modes

    @property
    def switch_times(self) -> Array:
        """The times at which the mode changes, except those inside an implicit step."""
        return self.trajectory.switch_times

    @property
    def arrival_time(self) -> float | None:
        """The time at which the path reaches an equilibrium, or None if it does not by `until`."""
        asymptote = self.trajectory.asymptote
        return asymptote.t if asymptote is not None and asymptote.arrived else None

    @property
    def unique(self) -> bool | None:
        """Whether the solution is unique: None if it appears so but the game may not be concave."""
        return bool(self.temperature) or (self.trajectory.unique and (self.game.concave or None))

    @property
    def implicit_share(self) -> float:
        """The fraction of the time from 0 to `until` that implicit steps cover."""
        lengths = np.diff(self.trajectory.times)
        return float(
            lengths[self.trajectory.kinds >= BreakpointKind.ZENO_STEP].sum() / (self.until or 1)
        )

    def _build_frame_data(self) -> FrameData:
        """Return one row for each time. `gap` is omitted, since it solves a problem per row."""
        measures = {"t": self.t, "V": self.V, "dVdt": self.dVdt}
        return measures | split_columns("p", self.p) | split_columns("mu", self.mu)

    def summary(self) -> str:
        """Return a description of the path and its last state.

        Returns
        -------
        str
            The number of switches, and the final V, error estimate, p and μ.

        Examples
        --------
        >>> import fwsp
        >>> path = fwsp.integrate(fwsp.load("three-arm"), at=[1, 2])
        >>> path.summary().splitlines()[0]
        'Flow of ... to t = 2: 2 switches'
        """
        last = int(self.t.argmax())
        speeds = "" if self.speeds == (1, 1) else " at speeds ({:g}, {:g})".format(*self.speeds)
        replies = f"{len(self.switch_times):,} switches"
        if self.temperature:
            replies = f"logit replies at temperature {self.temperature:g}"
        lines = [
            f"Flow of {self.game.name}{speeds} to t = {self.until:g}: {replies}",
            f"at t = {self.t[last]:g}: V = {self.V[last]:.6g}, error up to {self.error[last]:.0e}",
            f"  p  = {format_vector(self.p[last])}",
            f"  mu = {format_vector(self.mu[last])}",
        ]
        if self.arrival_time is not None:
            lines.append(f"It reaches the equilibrium by t = {self.arrival_time:.6g}.")
        if self.unique is False:
            lines.append("It is one of many solutions; a seed picks another.")
        return "\n".join(lines)

    def _compute_lyapunov_parts(self) -> Array:
        parts = compute_lyapunov_parts(self.game, np.hstack([self.p, self.mu]), self.temperature)
        asymptote = self.trajectory.asymptote
        if asymptote is not None and not asymptote.arrived:
            rows = self.t > asymptote.t
            parts[rows] = asymptote.extrapolate_lyapunov(self.t[rows], self.speeds)
        return parts

    def _sample_sides(self, t: ArrayLike, field: str) -> tuple[Array, Array]:
        rows = getattr(self.trajectory.compute_states(validate_times("t", t, self.until)), field)
        rows = rows if np.ndim(t) else rows[0]
        return rows[..., : self.game.n_arms], rows[..., self.game.n_arms :]


def validate_times(name: str, times: ArrayLike, until: float) -> Array:
    """Return `times` as a vector in [0, until], or raise a ProblemError that cites `name`."""
    t = validate_array(name, [times] if np.isscalar(times) or np.shape(times) == () else times, 1)
    if t.min() < 0 or t.max() > until:
        invalid = t.min() if t.min() < 0 else t.max()
        raise ProblemError(f"{name} has the time {invalid:g}, but the path spans 0 to {until:g}.")
    return t
