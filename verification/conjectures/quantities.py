"""The quantities that a conjecture may name, with bounds on their numerical errors."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import sympy

from dynamics._jit import compiled
from dynamics.arrays import EPSILON, Array, Matrix, Vector
from dynamics.equilibrium import Solution, duality_gap, solve
from dynamics.equilibrium.adapter import create_solver_adapter
from dynamics.errors import BudgetError, ProblemError
from dynamics.games.game import Game
from dynamics.games.oracle import Oracle, compute_jvp, evaluate_scores
from verification.conjectures.intervals import Interval
from verification.conjectures.language import Conjecture, Variable

# Scores that a path treats as tied may differ by this fraction of their size.
TIE_TOLERANCE = 3e-11
# Between distant times the state's own error counts too, which `integrate` keeps below this.
STATE_ERROR = 1e-9
# Near a singular design rounding grows past this fraction of F, and its estimate then fails too.
MAX_ROUNDING_FRACTION = 1e-3
ROUNDING_SAFETY_FACTOR = 8
GAP_DIFFERENCE_STEP = 1e-6
# The size of a payoff includes this fraction of V, so that one which is always 0 has a scale.
MIN_SIZE_FRACTION = 1e-2


class FlowVariant(NamedTuple):
    """The arguments of `integrate` that select the dynamics."""

    speeds: tuple[float, float] = (1.0, 1.0)
    temperature: float = 0.0


@dataclass(eq=False)
class GameFlow:
    """A game under one variant of the flow, and the results that all its points share."""

    game: Game
    variant: FlowVariant

    @cached_property
    def oracle(self) -> Oracle:
        """The game's compiled operations."""
        return self.game.create_oracle()

    @cached_property
    def is_concave(self) -> bool:
        """Whether concavity is proved. Otherwise `gap` and `F_star` have no upper bound."""
        return self.game.concave or bool(create_solver_adapter(self.game).prove_concavity())

    @cached_property
    def solution(self) -> Solution | None:
        """The equilibrium, or None if `solve` fails."""
        with suppress(BudgetError, ProblemError):
            return solve(self.game)
        return None

    def evaluate_rows(self, p: Array, mu: Array, *velocity: Array) -> tuple[Array, Array, Array]:
        """Return D, g and their relative error in each row, or dD and dg along `velocity`.

        A row at which the game is undefined is NaN.
        """
        D, g, error, row = np.empty_like(mu), np.empty_like(p), np.empty(len(p)), 0
        dp, dmu = velocity or (p[:0], mu[:0])
        while (row := _evaluate_rows(self.oracle, p, mu, dp, dmu, D, g, error, row)) < len(p):
            with suppress(ProblemError):  # Any other exception of a user's function propagates.
                self.game.raise_if_failed(self.oracle)
            self.oracle.failed, D[row], g[row], error[row] = False, np.nan, np.nan, np.nan
            row += 1
        return D, g, error


@compiled
def _evaluate_rows(
    oracle: Oracle,
    p: Matrix,
    mu: Matrix,
    dp: Matrix,
    dmu: Matrix,
    D: Matrix,
    g: Matrix,
    error: Vector,
    first_row: int,
) -> int:
    """Fill the rows from `first_row` on, and return the index of the first that fails."""
    for row in range(first_row, len(p)):
        error[row] = evaluate_scores(oracle, p[row], mu[row], D[row], g[row])
        if len(dp) and not oracle.failed:
            compute_jvp(oracle, dp[row], dmu[row], D[row], g[row])
        if oracle.failed:
            return row
    return len(p)


class PathRows(NamedTuple):
    """What a path knows about some of its states, with one row for each. The first is t = 0."""

    t: Array
    q: Array
    nu: Array
    """The selection. It is NaN where the path does not determine it."""
    state_error: Array


class _Player:
    """One player's weights and scores at each point. A larger score is better for that player."""

    def __init__(self, points: "PointQuantities", side: int, weights: Array, scores: Array) -> None:
        self.weights, self.scores, self.rows = weights, scores, points.rows
        self.side, variant = side, points.flow.variant
        self.speed, self.temperature = variant.speeds[side], variant.temperature
        self.deficits = scores.max(axis=1, keepdims=True) - scores
        # Each entry of g may be a sum with the rounding error of the largest.
        magnitudes = np.abs(scores) if side else np.abs(scores).max(axis=1, keepdims=True)
        self.size = magnitudes + 0 * scores + points.flow.game.cancellation_scale
        self.error = points.relative_error[:, None] * self.size
        self.best = np.arange(len(scores)), self.deficits.argmin(axis=1)
        self.deficit_error = self.error + self.error[self.best][:, None]

    @cached_property
    def weight_bounds(self) -> Interval:
        if self.rows is None:
            return Interval.from_error(self.weights, 4 * EPSILON * self.weights)
        error = self.rows.state_error[:, None] + 4 * EPSILON * self.weights
        # No weight decays faster than the speed, which bounds it long after it is below `error`.
        least = self.weights[0] * np.exp(-self.speed * self.rows.t)[:, None] * (1 - STATE_ERROR)
        return Interval(np.maximum(self.weights - error, least), self.weights + error, self.weights)

    @cached_property
    def log_reply(self) -> Array:
        exponents = -self.deficits / self.temperature
        return exponents - np.log(np.exp(exponents).sum(axis=1, keepdims=True))

    @cached_property
    def reply(self) -> Array:
        """The selected best response, which is NaN at a tie that no path resolves."""
        if self.temperature:
            return np.exp(self.log_reply)
        if self.rows is not None:
            return self.rows.nu if self.side else self.rows.q
        is_best = self.deficits <= self.deficit_error
        return np.where(is_best.sum(axis=1, keepdims=True) == 1, is_best, np.nan)

    @cached_property
    def direction(self) -> Array:
        return self.reply - self.weights

    @cached_property
    def regrets(self) -> Array:
        """The terms of which this player's part of V is the mean under `weights`."""
        if self.temperature:
            return self.temperature * (np.log(self.weights) - self.log_reply)
        return self.deficits

    @cached_property
    def lyapunov(self) -> Interval:
        value = np.where(self.weights == 0, 0, self.weights * self.regrets).sum(axis=1)
        if self.temperature:
            error = ((self.weights + self.reply) * self.error).sum(axis=1) + 64 * EPSILON * value
            state_error = 0 if self.rows is None else self.rows.state_error
            error += self.temperature * self.weights.shape[1] * (64 * EPSILON + state_error)
            return Interval(np.maximum(value - error, 0), value + error, value)
        lower = self.weight_bounds.lower * np.maximum(self.deficits - self.deficit_error, 0)
        upper = self.weight_bounds.upper * (self.deficits + self.deficit_error)
        return Interval(lower.sum(axis=1), upper.sum(axis=1), value)


class PointQuantities:
    """The quantities at the points (p, μ). Without `rows`, each point is a start at t = 0."""

    def __init__(self, flow: GameFlow, p: Array, mu: Array, rows: PathRows | None = None) -> None:
        self.flow, self.rows, self.t = flow, rows, np.zeros(len(p)) if rows is None else rows.t
        self.p, self.mu = np.maximum(p, 0, order="C"), np.maximum(mu, 0, order="C")
        self.D, self.g, rounding = flow.evaluate_rows(self.p, self.mu)
        rounding = ROUNDING_SAFETY_FACTOR * (rounding + EPSILON)
        rounding[rounding > MAX_ROUNDING_FRACTION] = np.nan
        self.relative_error = rounding + (0 if rows is None else rows.state_error)
        with np.errstate(all="ignore"):
            self.players = _Player(self, 0, self.p, self.g), _Player(self, 1, self.mu, -self.D)

    def compute_variables(self, conjecture: Conjecture) -> dict[sympy.Symbol, Interval]:
        """Return bounds on each variable of `conjecture` at each point."""
        return {x: self._compute_variable(variable) for x, variable in conjecture.variables.items()}

    def _compute_variable(self, variable: Variable) -> Interval:
        name, entry, is_rate, is_initial = variable
        with np.errstate(all="ignore"):
            interval = self._compute_value(name)
            if is_rate:
                rate = self._compute_rate(name)
                interval = rate._replace(
                    size=rate.size + max(self.flow.variant.speeds) * interval.size
                )
            parts = [part if entry is None else part[:, entry] for part in interval]
            if name not in ("p", "mu", "t"):
                V = sum(player.lyapunov.size for player in self.players)
                parts[2] = parts[2] + MIN_SIZE_FRACTION * V
        is_first_row = is_initial and self.rows is not None
        return Interval(*(part[:1] if is_first_row else part for part in parts))

    def _compute_value(self, name: str) -> Interval:
        experimenter, skeptic = self.players
        match name:
            case "t":
                return Interval.from_error(self.t, 0)
            case "p" | "mu":
                return self.players[name == "mu"].weight_bounds
            case "g":
                return Interval.from_error(self.g, experimenter.error)
            case "D":
                return Interval.from_error(self.D, skeptic.error)
            case "min_D":
                return Interval.from_error(self.D.min(axis=1), skeptic.error[skeptic.best])
            case "F":
                error = self.mu * skeptic.error + (skeptic.weight_bounds.upper - self.mu) * abs(
                    self.D
                )
                return Interval.from_error((self.mu * self.D).sum(axis=1), error.sum(axis=1))
            case "V_p" | "V_mu":
                return self.players[name == "V_mu"].lyapunov
            case "V":
                return Interval(*map(np.add, experimenter.lyapunov, skeptic.lyapunov))
            case "gap":
                lower, upper = self._gap
                error = 2 * self._compute_value("F").upper - 2 * self._compute_value("F").midpoint
                error += self.relative_error * (lower + experimenter.size[:, 0])
                # The allocation p is one reply, so the gap is at least F − min D.
                least = 0 if skeptic.temperature else skeptic.lyapunov.lower
                return Interval(np.maximum(lower - error, least), upper + error, lower)
        solution, ones = self.flow.solution, np.ones(len(self.p))
        low, high = (solution.lower, solution.upper) if solution else (np.nan, np.nan)
        high = high if self.flow.is_concave else np.inf
        return Interval(low * ones, high * ones, abs(low) * ones)

    @cached_property
    def _gap(self) -> tuple[Array, Array]:
        return self._bound_gap(self.mu)

    def _bound_gap(self, mu: Array) -> tuple[Array, Array]:
        """Return bounds on the gap at (p, `mu`), without their rounding error."""
        bounds = np.full((2, len(mu)), np.nan)
        if (is_valid := np.isfinite(self.relative_error) & (mu >= 0).all(axis=1)).any():
            with suppress(BudgetError, ProblemError):
                bounds[:, is_valid] = duality_gap(self.flow.game, self.p[is_valid], mu[is_valid])
        return bounds[0], bounds[1] if self.flow.is_concave else bounds[1] + np.inf

    @cached_property
    def _rate_error(self) -> Array:
        """The relative error of a rate. A Hessian by differences keeps half the digits."""
        error, temperature = self.relative_error, self.flow.variant.temperature
        if temperature:
            sensitivity = sum((player.reply * player.size).sum(axis=1) for player in self.players)
            return (np.sqrt(error) / 10 + 4 * error * sensitivity / temperature)[:, None]
        return (np.sqrt(error) / 10)[:, None]

    @cached_property
    def _score_rates(self) -> list[tuple[Array, Array]]:
        """The time derivative of each player's scores, and its error."""
        velocities = [player.speed * player.direction for player in self.players]
        is_known = np.isfinite(np.hstack(velocities)).all(axis=1, keepdims=True)
        dD, dg, _ = self.flow.evaluate_rows(self.p, self.mu, *map(np.nan_to_num, velocities))
        results = []
        for player, rate in zip(self.players, (dg, -dD)):
            rate = np.where(is_known, rate, np.nan)
            error = self._rate_error * (np.abs(rate) + sum(self.flow.variant.speeds) * player.size)
            if not player.temperature:  # Tied scores have equal rates, but for the reply's error.
                residual = np.abs(rate - (player.reply * rate).sum(axis=1, keepdims=True))
                error += 4 * np.where(player.reply > 0, residual, 0).max(axis=1, keepdims=True)
            results.append((rate, error))
        return results

    def _compute_rate(self, name: str) -> Interval:
        side = int(name not in ("p", "g", "V_p"))
        player = self.players[side]
        velocity = player.speed * player.direction
        velocity_error = player.speed * self._rate_error * (np.abs(player.reply) + player.weights)
        if self.rows is not None:
            velocity_error += player.speed * self.rows.state_error[:, None]
        if name in ("p", "mu"):
            return Interval.from_error(velocity, velocity_error)
        if name == "V":
            return Interval(*map(np.add, self._compute_rate("V_p"), self._compute_rate("V_mu")))
        if name == "gap":
            lower, upper = self._bound_best_payoff_rate(velocity, velocity_error)
            least = self._compute_rate("min_D")
            return Interval(lower - least.upper, upper - least.lower, abs(lower - least.upper))
        rate, error = self._score_rates[side]
        if name in ("g", "D"):
            return Interval.from_error(-rate if side else rate, error)
        if name == "min_D":
            reply = player.deficits <= player.deficit_error if player.temperature else player.reply
            spread = np.where(reply > 0, error + abs(rate - rate[player.best][:, None]), 0)
            value = -(reply * rate).sum(axis=1) / reply.sum(axis=1)
            return Interval.from_error(value, spread.max(axis=1))
        if name == "F":
            terms = velocity * self.D - self.mu * rate
            errors = velocity_error * player.size + self.mu * error
        else:
            terms = velocity * player.regrets + player.direction * rate
            errors = velocity_error * (np.abs(player.regrets) + player.size + player.temperature)
            errors += (np.abs(player.reply) + player.weights) * error
        return Interval.from_error(terms.sum(axis=1), errors.sum(axis=1))

    def _bound_best_payoff_rate(self, velocity: Array, error: Array) -> tuple[Array, Array]:
        """Bound the rate of max F(·, μ), which is convex in μ, by two difference quotients."""
        room = np.where(velocity > 0, self.mu / velocity, np.inf).min(axis=1) / 2
        step = GAP_DIFFERENCE_STEP / self.players[1].speed
        back_step = np.minimum(room, step)
        before = self._bound_gap(self.mu - back_step[:, None] * velocity)
        after, (lower, _) = self._bound_gap(self.mu + step * velocity), self._gap
        size = lower + np.abs(self.D.min(axis=1)) + self.flow.game.cancellation_scale
        rounding = 4 * ROUNDING_SAFETY_FACTOR * EPSILON * size
        drift = (error * self.players[1].size).sum(axis=1)
        return (
            (lower - before[1] - rounding) / back_step - drift,
            (after[1] - lower + rounding) / step + drift,
        )
