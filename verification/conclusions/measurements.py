"""Measurements of V and dV/dt along a path, computed from its states alone."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.flow import Path
from dynamics.games.game import Game
from verification.conclusions.violations import InvariantViolation, find_inconsistent_row
from verification.conjectures.intervals import Interval, find_violations
from verification.conjectures.quantities import (
    MAX_ROUNDING_FRACTION,
    ROUNDING_SAFETY_FACTOR,
    STATE_ERROR,
    TIE_TOLERANCE,
)

DEFAULT_SPACING = 2e-3
MAX_SPACING = 0.05
MIN_MODE_DURATION = 1e-9
# Five equally spaced values give the slope, and two differences that bound its error.
STENCIL_OFFSETS = np.arange(-2, 3)
SLOPE_WEIGHTS = np.array([1, -8, 0, 8, -1]) / 12
ERROR_WEIGHTS = np.array([[-1, 2, 0, -2, 1], [1, -4, 6, -4, 1]])


class MeasuredStates(NamedTuple):
    """Points (t, p, μ), with V and min D at each."""

    t: Array
    p: Array
    mu: Array
    V: Array
    min_D: Array
    """Without the common offset of a matrix game's payoffs, which would mask it."""
    error: Array
    """A bound on the error of V, from rounding and from ties."""
    is_reliable: Array
    """Whether that estimate can be trusted."""

    def select_rows(self, indices: Array) -> "MeasuredStates":
        """Return the states at `indices`."""
        return MeasuredStates(*(column[indices] for column in self))

    def compute_allowed_V(self, since: Array | int) -> Array:
        """Return the largest V that dV/dt ≤ −V permits, given V at the earlier row `since`."""
        error = self.error * (STATE_ERROR / TIE_TOLERANCE)
        return (self.V[since] + error[since]) * np.exp(self.t[since] - self.t) + error

    def find_envelope_violations(self, since: Array | int) -> Array:
        """Return where V has decayed less than e⁻ᵗ since the earlier row `since`."""
        error = self.error * (STATE_ERROR / TIE_TOLERANCE)
        values = {
            "V": Interval.from_error(self.V, error),
            "initial V": Interval.from_error(self.V[since], error[since]),
            "t": Interval.from_error(self.t - self.t[since], 0),
        }
        return find_violations("V <= initial(V)*exp(-t)", values)

    def get_witness(self, k: int | np.integer) -> dict[str, Any]:
        """Return row `k` as the witness of a check."""
        return {"p": self.p[k], "mu": self.mu[k], "time": float(self.t[k])}


class MeasuredRates(NamedTuple):
    """Two independent estimates of dV/dt + V at each of `states`."""

    states: MeasuredStates
    excess: Array
    """dV/dt + V, by differences."""
    error: Array
    identity: Array
    """ṗᵀHṗ, which should equal it."""
    identity_error: Array

    @property
    def mismatch(self) -> Array:
        """The absolute difference between the two estimates."""
        return np.abs(self.excess - self.identity)

    @property
    def obeys_identity(self) -> Array:
        """Where the two estimates agree within their errors."""
        return self.mismatch <= self.error + self.identity_error

    @property
    def is_growing(self) -> Array:
        """Where both estimates show dV/dt > −V."""
        agreed = self.obeys_identity & (self.identity > self.identity_error)
        V = Interval.from_error(self.states.V, 0)  # `error` already includes that of V.
        rate = Interval.from_error(self.excess - self.states.V, self.error)
        return agreed & find_violations("d(V) <= -V", {"V": V, "d V": rate})


def measure_states(game: Game, t: Array, p: Array, mu: Array) -> MeasuredStates:
    """Evaluate V, min D and an error bound at each row of `p` and `mu`."""
    game = game.remove_offset()[0]
    V, F, min_D, rounding_error = game.measure(np.maximum(p, 0), np.maximum(mu, 0))
    size = np.abs(F) + np.abs(min_D) + game.cancellation_scale
    rounding_error = ROUNDING_SAFETY_FACTOR * rounding_error
    error = rounding_error + TIE_TOLERANCE * (V + size)
    return MeasuredStates(t, p, mu, V, min_D, error, rounding_error <= MAX_ROUNDING_FRACTION * size)


@dataclass(eq=False)
class PathMeasurements:
    """A path to check, measured at about `samples` times."""

    game: Game
    path: Path
    samples: int
    given: bool
    """Whether the user supplied it. In a computed path, a violation may be integration error."""

    @property
    def end(self) -> float:
        """The time at which V falls below its rounding error. Later points are no evidence."""
        tail = self.path.trajectory.asymptote
        return self.path.until if tail is None or tail.arrived else tail.t

    @cached_property
    def inconsistent_row(self) -> InvariantViolation | None:
        """The row of a user's path that is inconsistent with its modes, if there is one."""
        return find_inconsistent_row(self.path) if self.given else None

    @cached_property
    def states(self) -> MeasuredStates:
        """The path's rows, merged with its end points and with evenly spaced times."""
        # Rows that are inconsistent with the path's modes must not be mixed with its dense output.
        path, last = self.path, np.inf if self.inconsistent_row else self.end
        even = np.linspace(0, self.end, 1 if self.inconsistent_row else self.samples // 4)
        even = even[path.resolved(even) | (even == 0) | (even == self.end)]
        t, p, mu = (np.concatenate(x) for x in zip((even, *path(even)), (path.t, path.p, path.mu)))
        order = np.argsort(t, kind="stable")[: np.count_nonzero(t <= last)]
        states = measure_states(self.game, t[order], p[order], mu[order])
        if not states.is_reliable.any():
            raise ProblemError("Rounding hides V all along a path; try a start further inside.")
        return states.select_rows(states.is_reliable)

    @cached_property
    def rates(self) -> MeasuredRates | None:
        """The rates, or None if the path has no interval on which they can be measured."""
        t, switch_distance = self._sample_mode_interiors()
        centre = measure_states(self.game, t, *self.path(t)) if len(t) else None
        if centre is None or not centre.is_reliable.any():
            return None
        t, switch_distance, centre = (
            t[centre.is_reliable],
            switch_distance[centre.is_reliable],
            centre.select_rows(centre.is_reliable),
        )
        # Where rounding error is a large fraction of V, the differences need a wider spacing.
        preferred = np.clip(np.cbrt(centre.error / centre.V), DEFAULT_SPACING, MAX_SPACING)
        spacing = np.fmin(switch_distance / 8, preferred)
        times = (t[:, None] + spacing[:, None] * STENCIL_OFFSETS).ravel()
        stencil = measure_states(self.game, times, *self.path(times))
        scaled_V = stencil.V.reshape(len(t), -1) * np.exp(spacing[:, None] * STENCIL_OFFSETS)
        error = (np.abs(scaled_V @ ERROR_WEIGHTS.T).sum(axis=1) + 1.5 * centre.error) / spacing
        velocity = self.path.selection(t)[0] - centre.p
        identity = np.array(
            [self._compute_curvature(*point) for point in zip(centre.p, centre.mu, velocity)]
        )
        # A Hessian taken by differences keeps about half the digits of the scores.
        identity_error = np.sqrt(centre.error * (centre.error / TIE_TOLERANCE)) / 10
        return MeasuredRates(
            centre, scaled_V @ SLOPE_WEIGHTS / spacing, error, identity, identity_error
        )

    def _sample_mode_interiors(self) -> tuple[Array, Array]:
        """Return sample times inside explicit modes, and their distance to the nearest switch."""
        last = self.end
        spans = [(mode.start, min(mode.end, last)) for mode in self.path.modes if not mode.implicit]
        spans = [(start, end) for start, end in spans if end - start > MIN_MODE_DURATION]
        if not spans:
            return np.empty(0), np.empty(0)
        start, end = np.array(spans).T
        even = np.linspace(0, last, self.samples // 2)
        t = np.union1d(
            even, ((start + end) / 2)[select_even_indices(len(spans), self.samples // 2)]
        )
        mode = np.searchsorted(start, t, side="right") - 1
        switch_distance = np.minimum(t - start[mode], end[mode] - t)
        is_inside = switch_distance > MIN_MODE_DURATION / 2
        return t[is_inside], switch_distance[is_inside]

    def _compute_curvature(self, p: Array, mu: Array, velocity: Array) -> float:
        p, mu = np.maximum(p, 0), np.maximum(mu, 0)
        return float(velocity @ self.game.derivative(p, mu, velocity, 0 * mu)[1])


def select_even_indices(count: int, max_count: int) -> Array:
    """Return at most `max_count` evenly spaced indices below `count`, including both ends."""
    return np.linspace(0, count - 1, min(count, max_count)).round().astype(int)
