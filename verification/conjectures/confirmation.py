"""Evaluate a conjecture at one start in ball arithmetic, on the problem's exact numbers.

Floating point only chooses the replies that bracket the duality gap and F*.
"""

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from functools import cached_property, reduce

import numpy as np
import sympy
from flint import arb, fmpq

from dynamics.equilibrium import best_response
from dynamics.errors import ProblemError
from dynamics.formulas.balls import AmbiguousBranchError, BallEvaluator
from dynamics.formulas.call_limit import CallLimitExceeded, limit_calls
from dynamics.formulas.precision import use_precision
from dynamics.formulas.proofs.scenario import PROOF_PRECISION_BITS
from verification.conjectures.language import Conjecture, Sign, differentiate_expression
from verification.conjectures.quantities import GAP_DIFFERENCE_STEP, GameFlow
from verification.exact.enclosure import INTERIOR_SHIFTS, compute_dot
from verification.exact.forms import ExactModel, create_exact_forms
from verification.hypotheses.search.segments import round_with_total

MAX_ALGEBRA_CALLS = 20_000_000


@use_precision(PROOF_PRECISION_BITS)
def confirm_violation(
    conjecture: Conjecture, flow: GameFlow, p: Sequence[Fraction], mu: Sequence[Fraction]
) -> bool:
    """Return whether `conjecture` fails at t = 0 from (p, μ).

    Raise `ProblemError` with the cause if ball arithmetic does not decide that.
    """
    point, evaluator = _BallPoint(flow, p, mu), BallEvaluator()
    try:
        for symbol, (name, entry, is_rate, _) in conjecture.variables.items():
            value = point.enclose_rate(name) if is_rate else point.enclose_value(name)
            evaluator[symbol] = arb(value if entry is None else value[entry])
    except CallLimitExceeded:
        raise ProblemError("The game is too large for exact second derivatives.") from None
    except (AmbiguousBranchError, ZeroDivisionError):
        raise ProblemError("D has no derivative that can be enclosed at that point.") from None
    slacks = [evaluator[_expand_signs(slack)] for slack in conjecture.slacks]
    outcomes = [
        (slack <= 0, slack > 0) if inequality.is_strict else (slack < 0, slack >= 0)
        for inequality, slack in zip(conjecture.inequalities, slacks)
    ]
    if any(is_violated for is_violated, _ in outcomes):
        return True
    if all(is_satisfied for _, is_satisfied in outcomes):
        return False
    raise ProblemError("The enclosures are too wide to decide it.")


def _expand_signs(expression: sympy.Expr) -> sympy.Expr:
    return expression.replace(Sign, lambda u: u / sympy.Abs(u, evaluate=False))


def _convert_exactly(number: float | Fraction) -> fmpq:
    return fmpq(*Fraction(str(number)).as_integer_ratio())


class _BallPoint:
    """The quantities at one point. Side 0 is the experimenter, and side 1 the skeptic."""

    def __init__(self, flow: GameFlow, p: Sequence[Fraction], mu: Sequence[Fraction]) -> None:
        self.flow, self.forms = flow, create_exact_forms(flow.game)
        if not self.forms.is_enclosure_affordable():
            raise ProblemError("D has no exact formulas of an affordable size.")
        self.model = self.forms.build_model()
        self.p, self.mu = self.weights = [list(map(_convert_exactly, side)) for side in (p, mu)]
        self.speeds = [_convert_exactly(speed) for speed in flow.variant.speeds]
        self.temperature = _convert_exactly(flow.variant.temperature)

    @cached_property
    def scores(self) -> list[list[arb]]:
        """The scores g and −D, of which each side prefers the largest."""
        D, g = self.model.enclose_scores(self.p, self.mu)
        return [g, [-value for value in D]]

    def enclose_value(self, name: str) -> arb | list[arb]:
        g, D = self.scores[0], [-score for score in self.scores[1]]
        match name:
            case "V" | "V_p" | "V_mu":
                return sum(self._enclose_lyapunov(side) for side in _SIDES[name])
            case "gap":
                return self._enclose_best_payoff(self.mu) - reduce(arb.min, D)
            case "F_star":
                if not (self.flow.is_concave and (solution := self.flow.solution)):
                    raise ProblemError("F* has no upper bound without a proof of concavity.")
                return arb.union(*map(arb, self.forms.enclose_value(solution.p, solution.mu)))
        scalars = {"t": arb(0), "F": compute_dot(self.mu, D), "min_D": reduce(arb.min, D)}
        return (scalars | {"p": self.p, "mu": self.mu, "g": g, "D": D})[name]

    def enclose_rate(self, name: str) -> arb | list[arb]:
        match name:
            case "p" | "mu":
                return self._compute_velocity(name == "mu")
            case "g":
                return self._dg
            case "D":
                return self._dD
            case "F":
                F_mu = -compute_dot(self._compute_velocity(1), self.scores[1])
                return F_mu + compute_dot(self.mu, self._dD)
            case "min_D":
                return self._dD[self._find_best(1)]
            case "gap":  # The best payoff is convex in μ, so difference quotients bound its slope.
                velocity = self._compute_velocity(1)
                room = [float(w / v) / 2 for w, v in zip(self.mu, velocity) if v > 0]
                step = _convert_exactly(min([GAP_DIFFERENCE_STEP, *room]))
                before, now, after = (
                    self._enclose_best_payoff([w + k * step * v for w, v in zip(self.mu, velocity)])
                    for k in (-1, 0, 1)
                )
                return (now - before).union(after - now) / step - self.enclose_rate("min_D")
        return sum(self._enclose_lyapunov_rate(side) for side in _SIDES[name])

    def _find_best(self, side: int) -> int:
        scores = self.scores[side]
        best = [k for k, score in enumerate(scores) if not any(score < other for other in scores)]
        if len(best) > 1:
            raise ProblemError("The best responses are tied at that point.")
        return best[0]

    def _compute_velocity(self, side: int) -> list[arb]:
        weights = self.weights[side]
        if self.temperature:
            reply = [exponent.exp() for exponent in self._compute_log_reply(side)]
        else:
            best = self._find_best(side)
            reply = [arb(int(k == best)) for k in range(len(weights))]
        return [self.speeds[side] * (target - weight) for target, weight in zip(reply, weights)]

    def _compute_log_reply(self, side: int) -> list[arb]:
        exponents = [score / self.temperature for score in self.scores[side]]
        log_total = sum((exponent.exp() for exponent in exponents), arb(0)).log()
        return [exponent - log_total for exponent in exponents]

    def _compute_regrets(self, side: int) -> list[arb]:
        if self.temperature:
            pairs = zip(self.weights[side], self._compute_log_reply(side))
            return [self.temperature * (arb(weight).log() - log) for weight, log in pairs]
        best = reduce(arb.max, self.scores[side])
        return [best - score for score in self.scores[side]]

    def _enclose_lyapunov(self, side: int) -> arb:
        pairs = zip(self.weights[side], self._compute_regrets(side))
        return sum((weight * regret for weight, regret in pairs if weight), arb(0))

    def _enclose_lyapunov_rate(self, side: int) -> arb:
        velocity, rates = self._compute_velocity(side), [-x for x in self._dD] if side else self._dg
        drift = compute_dot(velocity, rates) / self.speeds[side]
        return compute_dot(velocity, self._compute_regrets(side)) + drift

    @cached_property
    def _jacobian(self) -> list[list[arb]]:
        vertices = np.eye(len(self.mu), dtype=int).tolist()
        return [self.model.enclose_scores(self.p, list(map(fmpq, mu)))[1] for mu in vertices]

    @cached_property
    def _dD(self) -> list[arb]:
        velocity = self._compute_velocity(0)
        return [compute_dot(velocity, row) for row in self._jacobian]

    @cached_property
    def _dg(self) -> list[arb]:
        if not self.model.D:
            raise ProblemError("D has no single formula that gives its second derivatives.")
        dp, dmu, rates = self._compute_velocity(0), self._compute_velocity(1), []
        with limit_calls(MAX_ALGEBRA_CALLS):
            for symbol, column in zip(self.model.p, zip(*self._jacobian)):
                slopes = [
                    differentiate_expression(D, lambda x, p=symbol: sympy.Integer(int(x == p)))  # type: ignore[misc]
                    for D in self.model.D
                ]
                model = ExactModel(self.model.p, list(map(_expand_signs, slopes)))
                hessian_row = model.enclose_scores(self.p, self.mu)[1]
                rates.append(compute_dot(dp, hessian_row) + compute_dot(dmu, column))
        return rates

    def _enclose_best_payoff(self, mu: Sequence[arb]) -> arb:
        """Bracket max F(·, μ) between F and its tangent plane at points near a best response."""
        if not self.flow.is_concave:
            raise ProblemError("The gap has no upper bound without a proof of concavity.")
        reply, brackets = best_response(self.flow.game, [float(weight) for weight in mu]), []
        for shift in INTERIOR_SHIFTS:
            q = round_with_total(reply + shift, 1)
            with suppress(AmbiguousBranchError, ZeroDivisionError):
                D, g = self.model.enclose_scores(q, list(mu))
                lower = compute_dot(mu, D)
                brackets.append(lower.union(lower + reduce(arb.max, g) - compute_dot(q, g)))
        return min((b for b in brackets if b.is_finite()), key=arb.rad, default=arb.nan())


_SIDES = {"V": (0, 1), "V_p": (0,), "V_mu": (1,)}
