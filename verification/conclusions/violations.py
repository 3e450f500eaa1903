"""Invariants of every path of (5) and every run of (4), for any game."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dynamics.arrays import EPSILON, Array
from dynamics.flow import Path
from dynamics.iterates import Run
from verification.verdicts import Check

SIMPLEX_TOLERANCE = 1e-9
# A saved result may have been computed on a machine that rounds differently.
RECOMPUTATION_TOLERANCE = 1e-6


class InvariantViolation(NamedTuple):
    """A violated statement: its description, its negative slack, and the point where it fails."""

    detail: str
    margin: float | None
    witness: dict[str, Any]

    def build_refutation(self, name: str, **evidence: Any) -> Check:
        """Return the check `name` with the verdict "refuted"."""
        return Check(
            name, "refuted", self.detail, self.margin, self.witness, self.witness, evidence
        )


def find_simplex_violation(result: Path | Run) -> InvariantViolation | None:
    """Return a violation for the first row that is not a pair of probability vectors."""
    for name, points in (("p", result.p), ("mu", result.mu)):
        deviation = np.maximum(np.abs(points.sum(axis=1) - 1), -points.min(axis=1))
        for k in np.flatnonzero(~(deviation <= SIMPLEX_TOLERANCE))[:1]:
            margin = -float(deviation[k]) if np.isfinite(deviation[k]) else None
            return InvariantViolation(
                f"At t = {result.t[k]:.6g}, {name} is off the simplex.",
                margin,
                _get_witness(result, k),
            )
    return None


def find_inconsistent_row(path: Path) -> InvariantViolation | None:
    """Return a violation for the row furthest from the solution that the path's modes describe."""
    for row in np.flatnonzero((path.t < 0) | (path.t > path.until))[:1]:
        detail = f"The path spans 0 to {path.until:g}, but has a row at t = {path.t[row]:.6g}."
        return InvariantViolation(detail, None, _get_witness(path, row))
    distance = np.abs(np.hstack([path.p, path.mu]) - np.hstack(path(path.t))).max(axis=1)
    if distance.max(initial=0) <= path.tolerance:
        return None
    k = distance.argmax()
    detail = (
        f"The row at t = {path.t[k]:.6g} is {distance[k]:.3g} away from the solution of (5) "
        "that the path claims to follow."
    )
    return InvariantViolation(detail, path.tolerance - float(distance[k]), _get_witness(path, k))


def find_misreported_value(
    result: Path | Run, name: str, expected: Array | None = None
) -> InvariantViolation | None:
    """Return a violation for the first row at which column `name` disagrees with the states."""
    if name == "gap" and name not in vars(result):  # It is expensive, and was never computed.
        return None
    expected = getattr(replace(result), name) if expected is None else expected
    given, kind = np.asarray(getattr(result, name), float), type(result).__name__.lower()
    if given.shape != expected.shape:
        return InvariantViolation(
            f"The {kind}'s {name} does not match its rows.", None, _get_witness(result, 0)
        )
    _, F, _, rounding_error = result.game.measure(np.maximum(result.p, 0), np.maximum(result.mu, 0))
    tolerance = (
        RECOMPUTATION_TOLERANCE * (np.abs(expected) + np.abs(F) + result.game.cancellation_scale)
        + 1000 * rounding_error
    )
    for k in np.flatnonzero(np.isfinite(expected) & ~(np.abs(given - expected) <= tolerance))[:1]:
        detail = (
            f"At t = {result.t[k]:.6g} the {kind} reports {name} = {given[k]:.9g}, "
            f"but its states give {expected[k]:.9g}."
        )
        return InvariantViolation(detail, None, _get_witness(result, k))
    return None


def find_invalid_counts(run: Run) -> InvariantViolation | None:
    """Return a violation unless the counts n·p and n·μ are integers that never decrease."""
    counts = run.compute_counts()
    fraction = np.abs(counts - np.rint(counts)).max(axis=1) - 16 * EPSILON * run.n
    decrease = -np.diff(np.rint(counts), axis=0, prepend=0).min(axis=1)
    for k in np.flatnonzero((fraction > 0) | (decrease > 0))[:1]:
        detail = (
            f"No sequence of steps of (4) leads to the iterate at n = {run.n[k]:,}: "
            f"its counts of choices {'are not whole numbers' if fraction[k] > 0 else 'fall'}."
        )
        return InvariantViolation(
            detail, -float(max(fraction[k], decrease[k]) / run.n[k]), _get_witness(run, k)
        )
    return None


class ReplayResult(NamedTuple):
    """The result of recomputing the steps of a run."""

    violation: InvariantViolation | None
    confirmed: int
    """The number of steps that were reproduced."""
    diverged: bool
    """Whether an interval differed after a tie, which any choice may break."""

    @property
    def description(self) -> str:
        """A sentence that states how many steps were confirmed."""
        if self.diverged:
            return "Some steps differ from those of (4) after a tie, so they cannot be confirmed."
        return f"{self.confirmed:,} of the run's steps were taken again, and agree."


def replay_run(run: Run, max_steps: int) -> ReplayResult:
    """Recompute up to `max_steps` steps: the last checkpoint interval, then the rest in order."""
    if violation := find_simplex_violation(run) or find_invalid_counts(run):
        return ReplayResult(violation, 0, False)
    driver, counts = run.create_driver(), np.rint(run.compute_counts())
    step_count, confirmed, diverged = 0, 0, False
    for k in np.roll(np.arange(1, len(run.n)), 1):
        steps = int(run.n[k] - run.n[k - 1])
        if step_count + steps > max_steps:
            continue
        step_count += steps
        driver.resume_from(run.n[k - 1], counts[k - 1])
        distance = np.abs(driver.record_counts(run.n[k : k + 1])[0] - counts[k]).max() / run.n[k]
        if distance and not driver.state.tie_count:
            detail = (
                f"A step between n = {run.n[k - 1]:,} and {run.n[k]:,} is not a best response: "
                f"update (4) meets no tie there, and ends {distance:.3g} away from the run."
            )
            return ReplayResult(
                InvariantViolation(detail, -float(distance), _get_witness(run, k)),
                confirmed,
                diverged,
            )
        confirmed += steps * (not distance)
        diverged |= bool(distance)
    return ReplayResult(None, confirmed, diverged)


def _get_witness(result: Path | Run, k: int | np.integer) -> dict[str, Any]:
    step = {"n": int(result.n[k])} if isinstance(result, Run) else {}
    return {"p": result.p[k].copy(), "mu": result.mu[k].copy(), "time": float(result.t[k]), **step}
