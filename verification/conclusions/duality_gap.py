"""Theorem 3: the duality gap vanishes along the flow, since 0 ≤ Gap ≤ V ≤ V(0)e⁻ᵗ."""

from typing import Any, NamedTuple

import numpy as np

from dynamics.arrays import Array
from dynamics.equilibrium import best_response, duality_gap
from dynamics.results import format_count
from verification.conclusions.context import CONVERGENCE_FACTOR, CheckContext
from verification.conclusions.measurements import (
    MeasuredStates,
    PathMeasurements,
    select_even_indices,
)
from verification.conclusions.violations import (
    InvariantViolation,
    find_misreported_value,
    find_simplex_violation,
)
from verification.conjectures.intervals import Interval, find_violations
from verification.verdicts import Check

NAME = "duality-gap"


class GapBounds(NamedTuple):
    """Lower and upper bounds on the duality gap at each of `states`."""

    states: MeasuredStates
    lower: Array
    upper: Array

    @property
    def margins(self) -> Array:
        """The slack in 0 ≤ Gap ≤ V, including the error bound, as a fraction of V."""
        V, error = self.states.V, self.states.error
        return (np.minimum(V - self.lower, self.upper) + error) / (V + error)

    @property
    def last(self) -> float:
        """An upper bound on the final Gap, or 0 if that is below its error."""
        last = float(min(self.upper[-1], self.states.V[-1]))
        return last if last > self.states.error[-1] else 0.0

    def compute_target(self, typical_V: float) -> float:
        """Return the Gap at which the limit of 0 is accepted."""
        return max(float(self.states.V[0]), typical_V) / CONVERGENCE_FACTOR


def check_duality_gap(context: CheckContext) -> Check:
    """Check 0 ≤ Gap ≤ V ≤ V(0)e⁻ᵗ on each path, and that Gap approaches 0."""
    measured, unconfirmed = [], None
    for measurement in context.measurements:
        if measurement.given and (violation := find_simplex_violation(measurement.path)):
            return violation.build_refutation(NAME, path=measurement.path)
        overshoot = _find_envelope_violation(measurement.states)
        if overshoot and (
            measurement.given
            or (measurement.rates is not None and measurement.rates.is_growing.any())
        ):
            return overshoot.build_refutation(NAME, path=measurement.path)
        measured.append(_compute_gap_bounds(context, measurement))
        violation = _find_gap_violation(context, measured[-1]) or measurement.inconsistent_row
        if measurement.given:
            violation = (
                violation
                or find_misreported_value(measurement.path, "V")
                or find_misreported_value(measurement.path, "gap")
            )
        if violation:
            return violation.build_refutation(NAME, path=measurement.path)
        unconfirmed = unconfirmed or overshoot
    evidence = {"path": context.measurements[0].path}
    if unconfirmed:
        detail = f"{unconfirmed.detail} That may be an error of the computed path, or a kink of D."
        return Check(NAME, "inconclusive", detail, where=unconfirmed.witness, evidence=evidence)
    return _summarize_gaps(context, measured, evidence)


def _compute_gap_bounds(context: CheckContext, measurement: PathMeasurements) -> GapBounds:
    states = measurement.states.select_rows(
        select_even_indices(
            len(measurement.states.t), measurement.samples // (1 if measurement.given else 4)
        )
    )
    lower, upper = duality_gap(measurement.game, np.maximum(states.p, 0), np.maximum(states.mu, 0))
    if not context.concavity_proved:
        lower = np.maximum(lower, (states.mu @ context.candidates[1].T).max(axis=1) - states.min_D)
    return GapBounds(states, lower, np.maximum(upper, lower))


def _find_envelope_violation(states: MeasuredStates) -> InvariantViolation | None:
    if not states.find_envelope_violations(since=0).any():
        return None
    allowed_V = states.compute_allowed_V(since=0)
    k = int((states.V - allowed_V).argmax())
    detail = (
        f"At t = {states.t[k]:.6g}, V = {states.V[k]:.9g} exceeds V(0)e⁻ᵗ = {allowed_V[k]:.9g}."
    )
    start = {"p0": states.p[0], "mu0": states.mu[0]}
    return InvariantViolation(
        detail, float(allowed_V[k] / states.V[k] - 1), states.get_witness(k) | start
    )


def _find_gap_violation(context: CheckContext, gaps: GapBounds) -> InvariantViolation | None:
    states = gaps.states
    values = {
        "gap": Interval(gaps.lower, gaps.upper, gaps.lower),
        "V": Interval.from_error(states.V, states.error),
    }
    if not find_violations("gap <= V", values).any():
        return None
    k = int((gaps.lower - states.V - states.error).argmax())
    detail = (
        f"At t = {states.t[k]:.6g}, Gap is at least {gaps.lower[k]:.6g}, by the reply q, "
        f"but V is only {states.V[k]:.6g}."
    )
    mu, (candidates, D) = np.maximum(states.mu[k], 0), context.candidates
    replies = best_response(context.game, mu), candidates[(D @ mu).argmax()]
    reply = {"q": max(replies, key=lambda q: context.game.F(q, mu))}
    return InvariantViolation(
        detail, float(states.V[k] / gaps.lower[k] - 1), states.get_witness(k) | reply
    )


def _summarize_gaps(
    context: CheckContext, measured: list[GapBounds], evidence: dict[str, Any]
) -> Check:
    tightest = min(measured, key=lambda gaps: gaps.margins.min())
    k = int(tightest.margins.argmin())
    slowest = max(
        measured, key=lambda gaps: gaps.last and gaps.last / gaps.compute_target(context.typical_V)
    )
    target_gap = slowest.compute_target(context.typical_V)
    points = format_count(sum(len(gaps.lower) for gaps in measured), "point")
    detail = (
        f"0 ≤ Gap ≤ V ≤ V(0)e⁻ᵗ at {points} on {format_count(len(measured), 'path')}. "
        f"{'On the slowest, ' if len(measured) > 1 else ''}V(0) = {slowest.states.V[0]:.2g} and "
        f"Gap is {f'at most {slowest.last:.2g}' if slowest.last else '0 to rounding'} "
        f"at t = {slowest.states.t[-1]:.3g}."
    )
    if not context.concavity_proved:
        detail += " If D is not concave, a reply that was not found may make Gap larger."
    holds = slowest.last <= target_gap
    if not holds:
        detail += (
            f" A Gap of {target_gap:.2g} would settle it, {context.describe_remedy(context.path)}."
        )
    margin, where = float(tightest.margins[k]), tightest.states.get_witness(k)
    return Check(NAME, "holds" if holds else "inconclusive", detail, margin, where, None, evidence)
