"""Theorem 2: dV/dt ≤ −V along every solution of (5)."""

import math

import numpy as np

from dynamics.arrays import Array
from dynamics.results import format_count
from verification.conclusions.context import CheckContext
from verification.conclusions.growth import GrowthWitness
from verification.conclusions.measurements import MeasuredRates, MeasuredStates, PathMeasurements
from verification.conclusions.violations import (
    InvariantViolation,
    find_misreported_value,
    find_simplex_violation,
)
from verification.verdicts import Check

NAME = "lyapunov"
# A rate is evidence only where its error is below this fraction of V.
MAX_RATE_ERROR = 1e-2


def check_lyapunov(context: CheckContext) -> Check:
    """Check dV/dt ≤ −V, and the identity dV/dt + V = ṗᵀHṗ, on each path."""
    if context.growth is not None:
        return _describe_growth(context.growth).build_refutation(
            NAME, path=context.measurements[-1].path
        )
    measurements = context.measurements
    for measurement in measurements:
        if violation := _find_rate_violation(measurement):
            return violation.build_refutation(NAME, path=measurement.path)
    for measurement in measurements:
        if violation := _find_inconsistency(measurement):
            if measurement.given:
                return violation.build_refutation(NAME, path=measurement.path)
            detail = (
                f"{violation.detail} That may be an error of the computed path, or a kink of D; "
                "`integrate` from its start at a smaller tolerance would tell."
            )
            return Check(
                NAME,
                "inconclusive",
                detail,
                where=violation.witness,
                evidence={"path": measurement.path},
            )
    shortest = min(measurements, key=lambda measurement: measurement.path.until)
    if context.has_kink and not shortest.given and shortest.path.until < 1:
        detail = (
            f"The flow could not be followed past t = {shortest.path.until:.3g}. Where D has no "
            "gradient, neither (5) nor V is defined; a smooth D would settle it."
        )
        where, evidence = shortest.states.get_witness(-1), {"path": measurements[0].path}
        return Check(NAME, "inconclusive", detail, where=where, evidence=evidence)
    return _summarize_rates(measurements)


def _describe_growth(growth: GrowthWitness) -> InvariantViolation:
    detail = (
        f"From the witness, V goes from {growth.V:.9g} to {growth.final_V:.9g} "
        f"by t = {growth.duration:g}, "
        f"where dV/dt ≤ −V would allow {growth.V * math.exp(-growth.duration):.9g}."
    )
    margin = -1 - math.log(growth.final_V / growth.V) / growth.duration
    witness = {"p": growth.p, "mu": growth.mu, "time": 0.0, "direction": growth.direction}
    return InvariantViolation(detail, margin, witness | {"until": growth.duration})


def _find_rate_violation(measurement: PathMeasurements) -> InvariantViolation | None:
    """Return a violation of the inequality that integration error cannot explain."""
    if measurement.given and (
        violation := find_simplex_violation(measurement.path)
        or _find_largest_increase(measurement.states)
    ):
        return violation
    rates = measurement.rates
    if rates is None or not rates.is_growing.any():
        return None
    margins = np.where(rates.is_growing, _compute_margins(rates), np.inf)
    k = int(margins.argmin())
    V = rates.states.V[k]
    detail = (
        f"At t = {rates.states.t[k]:.6g}, dV/dt = {rates.excess[k] - V:.6g} exceeds −V = {-V:.6g}."
    )
    return InvariantViolation(detail, float(margins[k]), rates.states.get_witness(k))


def _find_inconsistency(measurement: PathMeasurements) -> InvariantViolation | None:
    """Return evidence that the path is not a solution of (5) for a smooth game."""
    rates = measurement.rates
    if rates is not None and not rates.obeys_identity.all():
        k = int((rates.mismatch / (rates.error + rates.identity_error)).argmax())
        detail = (
            f"At t = {rates.states.t[k]:.6g} the path has dV/dt + V = {rates.excess[k]:.6g}, "
            f"but a solution of (5) would have ṗᵀHṗ = {rates.identity[k]:.6g}."
        )
        margin = -rates.mismatch[k] / (rates.states.V[k] + rates.error[k])
        return InvariantViolation(detail, float(margin), rates.states.get_witness(k))
    if not measurement.given:
        return _find_largest_increase(measurement.states)
    path = measurement.path
    return (
        measurement.inconsistent_row
        or find_misreported_value(path, "V")
        or find_misreported_value(path, "dVdt", path.trajectory.compute_states(path.t).dVdt)
    )


def _find_largest_increase(states: MeasuredStates) -> InvariantViolation | None:
    """Return a violation for the largest increase of eᵗV between two states."""
    logs = np.log(states.V + states.error) + states.t  # eᵗ itself may overflow.
    records = np.where(logs == np.minimum.accumulate(logs), np.arange(len(logs)), 0)
    running_argmin = np.maximum.accumulate(records)
    if not states.find_envelope_violations(since=running_argmin).any():
        return None
    allowed_V = states.compute_allowed_V(since=running_argmin)
    k = int((states.V - allowed_V).argmax())
    j = int(running_argmin[k])
    detail = (
        f"V is {states.V[j]:.9g} at t = {states.t[j]:.6g} and {states.V[k]:.9g} at "
        f"t = {states.t[k]:.6g}, where dV/dt ≤ −V would allow {allowed_V[k]:.9g}."
    )
    earlier = {f"earlier_{key}": value for key, value in states.get_witness(j).items()}
    return InvariantViolation(
        detail, float(allowed_V[k] / states.V[k] - 1), states.get_witness(k) | earlier
    )


def _compute_margins(rates: MeasuredRates) -> Array:
    """Return the slack in dV/dt ≤ −V, including the error bound, as a fraction of V."""
    return (rates.error - rates.excess) / (rates.states.V + rates.states.error)


def _summarize_rates(measurements: list[PathMeasurements]) -> Check:
    evidence = {"path": measurements[0].path}
    horizon = max(measurement.path.until for measurement in measurements)
    paths = f"{format_count(len(measurements), 'path')} up to t = {horizon:.3g}"
    time = sum(measurement.path.until for measurement in measurements)
    implicit = sum(
        measurement.path.implicit_share * measurement.path.until for measurement in measurements
    ) / (time or 1)
    caveat = f"Implicit steps, which are no evidence, cross {100 * implicit:.2g}% of the time."
    rates = [measurement.rates for measurement in measurements if measurement.rates is not None]
    accurate = [
        (r, k) for r in rates for k in np.flatnonzero(r.error < MAX_RATE_ERROR * r.states.V)
    ]
    if not accurate:
        if time and all(
            (measurement.states.error >= measurement.states.V).all() for measurement in measurements
        ):
            return Check(NAME, "holds", f"V is 0 to rounding all along {paths}.", evidence=evidence)
        detail = (
            f"dV/dt could not be measured on {paths}; a longer path, further from the "
            f"equilibrium, would settle it. {caveat}"
        )
        return Check(NAME, "inconclusive", detail, evidence=evidence)
    margin, (closest, k) = min(
        ((float(_compute_margins(r)[k]), (r, k)) for r, k in accurate), key=lambda pair: pair[0]
    )
    mismatch = np.median([r.mismatch[k] / r.states.V[k] for r, k in accurate])
    detail = (
        f"dV/dt ≤ −V at {format_count(len(accurate), 'time')} on {paths}, "
        "and dV/dt + V = ṗᵀHṗ within "
        f"the error of measurement (typically to {mismatch:.0e} of V). {caveat}"
    )
    return Check(
        NAME, "holds", detail, max(margin, 0.0), closest.states.get_witness(k), None, evidence
    )
