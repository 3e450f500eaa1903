"""The flow with logit replies at a temperature T > 0: a stiff ODE, which scipy solves."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.polynomial.chebyshev import chebpts2, chebvander

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.flow import constants as const
from dynamics.flow.breakpoints import BreakpointKind
from dynamics.flow.lyapunov import compute_log_replies, compute_scores
from dynamics.flow.state import IntegratorSettings, IntegratorWorkspace
from dynamics.flow.trajectory import SampledStates, Trajectory
from dynamics.games.game import Game
from dynamics.games.oracle import compute_derivative_blocks_once, compute_jvp_once
from dynamics.progress import show_progress
from dynamics.saved_format import register_saved_type

_NODES = chebpts2(const.LOGIT_NODE_COUNT)
_VALUES_TO_COEFFICIENTS = np.linalg.inv(chebvander(_NODES, const.LOGIT_NODE_COUNT - 1))


class LogitField:
    """The vector field ż = s·(w − z) for z = (p, μ), where w is each side's logit reply."""

    def __init__(self, game: Game, settings: IntegratorSettings) -> None:
        self.game, self.temperature = game, settings.temperature
        self.oracle = game.remove_score_offsets().create_oracle()
        self.sides = slice(game.n_arms), slice(game.n_arms, None)
        self.speeds = np.repeat(settings.speeds, [game.n_arms, game.n_scenarios])
        self.scores, self.rounding_error = np.empty(len(self.speeds)), 0.0

    def compute_log_replies(self, z: Array) -> Array:
        """Evaluate the game at `z`, projected on the positive orthant, and return log w."""
        point = np.maximum(z, const.MIN_LOGIT_MASS)
        self.rounding_error = compute_scores(self.game, self.oracle, point, self.scores)
        return np.concatenate(
            [compute_log_replies(self.scores[side], self.temperature) for side in self.sides]
        )

    def compute_velocity(self, t: float, z: Array) -> Array:
        """Return ż."""
        return self.speeds * (np.exp(self.compute_log_replies(z)) - z)

    def compute_jacobian(self, t: float, z: Array) -> Array:
        """Return ∂ż/∂z."""
        w, K = np.exp(self.compute_log_replies(z)), self.game.n_arms
        S = np.zeros((len(z), len(z)))
        compute_derivative_blocks_once(self.oracle, np.arange(K), np.arange(len(z) - K), S, S[K:])
        S[:K, K:] = S[K:, :K].T
        S[K:] *= -1
        for side in self.sides:
            S[side] -= w[side] @ S[side]
        return self.speeds[:, None] * (w[:, None] / self.temperature * S - np.eye(len(z)))

    def compute_sample(self, z: Array) -> tuple[Array, float]:
        """Return w and dV/dt, which is −∞ where a coordinate of z is 0 and increases."""
        log_w, K = self.compute_log_replies(z), self.game.n_arms
        w, rates = np.exp(log_w), np.empty(len(z))
        velocity = self.speeds * (w - z)
        compute_jvp_once(self.oracle, velocity[:K], velocity[K:], rates[K:], rates[:K])
        rates[K:] *= -1
        moves = velocity != 0
        with np.errstate(divide="ignore"):
            entropy_rate = velocity[moves] @ (np.log(z[moves]) - log_w[moves])
        return w, float((w - z) @ rates + self.temperature * entropy_rate)


@register_saved_type(
    "logit-trajectory",
    "game settings chunks asymptote until unique termination_reason times kinds switch_times "
    "start step_times coefficients",
)
@dataclass(repr=False, eq=False)
class LogitTrajectory(Trajectory):
    """A solution with one mode, stored as a polynomial for each step of the ODE solver."""

    start: Array
    step_times: Array
    """Time 0, followed by the end of each of the m steps."""
    coefficients: Array
    """The Chebyshev coefficients of z on each step, shape (m, LOGIT_NODE_COUNT, size)."""

    @cached_property
    def times(self) -> Array:
        """The ends of the mode."""
        return np.array([0.0, self.until])

    @cached_property
    def kinds(self) -> Array:
        """The `BreakpointKind` code of the mode."""
        return np.array([BreakpointKind.NEW_MODE], np.int64)

    @property
    def error_floor(self) -> float:
        """The error that a comparison with a second run may not detect."""
        return const.LOGIT_ERROR_FACTOR * _get_relative_tolerance(self.settings)

    def iterate_active_sets(self) -> Iterator[Array]:
        """Yield every index, since a logit reply has full support."""
        yield np.arange(len(self.start))

    def integrate_again(self, z: Array, until: float, settings: IntegratorSettings) -> Trajectory:
        """Return the trajectory of the same game and method, for other arguments."""
        return integrate_logit_trajectory(self.game, z, until, settings)

    def compute_states(
        self, t: Array, workspace: IntegratorWorkspace | None = None
    ) -> SampledStates:
        """Return the states at the times `t`, which may be in any order."""
        field, z = LogitField(self.game, self.settings), np.tile(self.start, (len(t), 1))
        out = SampledStates(z, np.empty_like(z), np.empty(len(t)))
        rows = np.flatnonzero(t > 0)
        steps = self.step_times.searchsorted(t[rows]) - 1
        x = 2 * (t[rows] - self.step_times[steps]) / np.diff(self.step_times)[steps] - 1
        for degree, basis in enumerate(chebvander(x, const.LOGIT_NODE_COUNT - 1).T):
            z[rows] = z[rows] * (degree > 0) + basis[:, None] * self.coefficients[steps, degree]
        for side in field.sides:
            weights = np.maximum(z[rows, side], const.MIN_LOGIT_MASS)
            z[rows, side] = weights / weights.sum(axis=1, keepdims=True)
        with show_progress("Sampling the path", len(t)) as report:
            for row, point in enumerate(z):
                out.w[row], out.dVdt[row] = field.compute_sample(point)
                report(row)
        return out


def integrate_logit_trajectory(
    game: Game, z: Array, until: float, settings: IntegratorSettings
) -> LogitTrajectory:
    """Solve the ODE from `z` at time 0 until the time `until`, or until a limit is reached."""
    from scipy.integrate import LSODA, RK45

    field, rtol = LogitField(game, settings), _get_relative_tolerance(settings)
    _validate_temperature(field, z)
    # The scores depend on the ratios of small entries of p, but are linear in μ.
    atol = np.full(len(z), rtol * const.LOGIT_MASS_FLOOR)
    atol[: game.n_arms] *= z[: game.n_arms].clip(const.MIN_LOGIT_MASS, const.LOGIT_MASS_FLOOR)
    arguments = field.compute_velocity, 0.0, z, until
    if len(z) <= const.MAX_TIES:
        solver = LSODA(*arguments, rtol=rtol, atol=atol, jac=field.compute_jacobian)
    else:  # The Jacobian would be too large to factor.
        solver = RK45(*arguments, rtol=rtol, atol=atol)
    max_steps = min(settings.budget, const.MAX_STORED_ENTRIES // (len(z) * len(_NODES)))
    polynomials: list[Array] = []
    times, reason = [0.0], None
    with show_progress("Integrating", until) as report, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "lsoda")  # `solver.status` reports the same failure.
        while solver.t < until and len(polynomials) < max_steps:
            solver.step()
            if solver.status == "failed" or not np.isfinite(solver.y).all():
                reason = "the ODE solver failed there; try a higher `temperature`."
                break
            nodes = times[-1] + (_NODES + 1) / 2 * (solver.t - times[-1])
            polynomials.append(_VALUES_TO_COEFFICIENTS @ solver.dense_output()(nodes).T)
            times.append(solver.t)
            report(solver.t)
    if reason is None and times[-1] < until:
        limit = "its `budget`" if max_steps == settings.budget else "the memory allowed"
        reason = (
            f"its {max_steps:,} steps use up {limit}; try a smaller `until`, a looser `tolerance` "
            "or a higher `temperature`."
        )
    coefficients = np.reshape(polynomials, (-1, len(_NODES), len(z)))
    return LogitTrajectory(
        game, settings, [], None, times[-1], True, reason, z, np.array(times), coefficients
    )


def _get_relative_tolerance(settings: IntegratorSettings) -> float:
    tolerance = const.LOGIT_TOLERANCE_FACTOR * settings.tolerance
    tolerance = min(max(tolerance, const.MIN_LOGIT_TOLERANCE), const.MAX_LOGIT_TOLERANCE)
    return tolerance * (const.PERTURBED_LOGIT_FACTOR if settings.perturbed else 1)


def _validate_temperature(field: LogitField, z: Array) -> None:
    """Raise a ProblemError if the rounding error of the scores at `z` would affect the replies."""
    field.compute_log_replies(z)
    scale = max(abs(field.scores[side].max()) for side in field.sides)
    minimum = const.MIN_RELATIVE_TEMPERATURE * field.rounding_error * scale
    if field.temperature < minimum:
        raise ProblemError(
            f"temperature is {field.temperature:g}, but below {minimum:.1e} the rounding error of "
            "this game's scores affects the replies. Use temperature=0 for the limit."
        )
