"""Audit a formula game: attempt a proof, and otherwise search for a counterexample."""

from contextlib import suppress

import numpy as np
from flint import arb

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.formulas.precision import use_precision
from dynamics.formulas.proofs.scenario import PROOF_PRECISION_BITS
from dynamics.models.formula.game import FormulaGame
from dynamics.progress import show_progress
from dynamics.results import format_vector
from verification.hypotheses.scenario import ScenarioAudit
from verification.hypotheses.search.curvature import CURVATURE_TOLERANCE, compute_chord_defect
from verification.hypotheses.search.segments import (
    ExactSegment,
    convert_to_floats,
    round_with_total,
)
from verification.hypotheses.witnesses import create_refutation
from verification.verdicts import Check

# With more scenarios than this, the search budget is divided among them.
_MAX_FULL_BUDGET_SCENARIOS = 6
_MAX_SEED_ENTRIES = 2_000_000
_MESSAGES = {
    "undefined": "is undefined, being the root or the logarithm of a negative number,",
    "zero": "is undefined, since a divisor or the argument of a logarithm reaches zero,",
    "kink": "has a kink, where its slope jumps by {:.3g},",
    "singular": "has no continuous slope (it has a corner, a cusp, a jump or a pole)",
}


def audit_formulas(game: FormulaGame, rng: np.random.Generator, budget: float) -> list[Check]:
    """Return the checks `concavity` and `smoothness`. `budget` scales the number of points."""
    arms = {symbol: arm for arm, symbol in enumerate(game.symbols)}
    budget *= min(1, _MAX_FULL_BUDGET_SCENARIOS / game.n_scenarios)
    with use_precision(PROOF_PRECISION_BITS):
        scenarios = [
            ScenarioAudit(D, conditions, arms, rng, budget)
            for D, conditions in zip(game.expressions, game.conditions)
        ]
        concavity, smoothness = _check_concavity(scenarios), _check_smoothness(scenarios)
    if concavity.witness:
        with suppress(ProblemError):
            scenario = scenarios[concavity.witness["scenario"]]
            concavity.evidence["best_point"] = _find_best_seed_point(game, scenario)
    return [concavity, smoothness]


def _find_best_seed_point(game: FormulaGame, scenario: ScenarioAudit) -> Array:
    """Return the seed point of largest min D, which may be a maximum that no path reaches."""
    count = 1 + _MAX_SEED_ENTRIES // (game.n_arms + len(game.tape.steps))
    points = scenario.lift_points(scenario.batches[-1][:count])
    return points[game.measure(points, np.ones((len(points), game.n_scenarios))).min_D.argmax()]


def _check_concavity(scenarios: list[ScenarioAudit]) -> Check:
    with show_progress("Auditing concavity", len(scenarios)) as report_progress:
        for x, scenario in enumerate(scenarios):
            if not scenario.proof and (segment := scenario.find_convex_segment()):
                defect = compute_chord_defect(scenario.evaluator, segment)
                description = f"lies {defect.str(3, radius=False)} below its chord"
                return _create_refuted_check(
                    "concavity", description, x, scenario, segment, -float(defect)
                )
            report_progress(x + 1)
    unproved = [x for x, scenario in enumerate(scenarios) if not scenario.proof]
    if not unproved:
        methods = " and ".join(sorted({str(scenario.proof) for scenario in scenarios}))
        return Check("concavity", "proved", f"Each D is concave on the simplex, by {methods}.")
    for x in unproved:
        violation = scenarios[x].smoothness.violation
        if not scenarios[x].searched_count or (
            violation and violation.kind in ("undefined", "zero")
        ):
            detail = f"D of scenario {x + 1} has no finite value on part of the simplex."
            return Check("concavity", "inconclusive", detail)
    count = sum(scenario.searched_count for scenario in scenarios)
    detail = (
        f"No convex direction at {count:,} points, down to {CURVATURE_TOLERANCE:g} of the "
        f"Hessian's terms, but no proof for {_format_scenarios(unproved)}."
    )
    return Check("concavity", "holds", detail)


def _check_smoothness(scenarios: list[ScenarioAudit]) -> Check:
    for x, scenario in enumerate(scenarios):
        if violation := scenario.smoothness.violation:
            description, margin = (
                _MESSAGES[violation.kind].format(violation.jump),
                violation.jump and -abs(violation.jump),
            )
            return _create_refuted_check(
                "smoothness", description, x, scenario, violation.segment, margin
            )
    for x, scenario in enumerate(scenarios):
        if (undecided_point := scenario.smoothness.undecided_point) is not None:
            p = convert_to_floats(
                scenario.lift_segment(
                    ExactSegment.from_point(round_with_total(undecided_point, 1))
                ).p
            )
            detail = (
                f"A root, logarithm or divisor of scenario {x + 1} has an argument within "
                f"rounding of zero at p = {format_vector(p)}: examine D there by hand."
            )
            return Check("smoothness", "inconclusive", detail, where={"p": p, "scenario": x})
    if unproved := [x for x, scenario in enumerate(scenarios) if scenario.singularities]:
        count = sum(len(scenario.singularities) for scenario in scenarios)
        detail = (
            f"No kink or singularity was found, but {_format_scenarios(unproved)} may have one "
            f"where {scenarios[unproved[0]].singularities[0].guard!s:.200} is zero"
            + f", or at {count - 1} more switches, roots or divisors" * (count > 1)
            + ": examine D there by hand."
        )
        return Check("smoothness", "inconclusive", detail)
    detail = "Each D is composed of functions that are C¹ wherever the simplex takes them."
    return Check("smoothness", "proved", detail)


def _create_refuted_check(
    name: str,
    description: str,
    x: int,
    scenario: ScenarioAudit,
    segment: ExactSegment,
    margin: float | None,
) -> Check:
    def evaluate_offsets(offsets: Array) -> Array:
        return np.array(
            [float(scenario.evaluator.enclose_value(segment.get_point(arb(t)))) for t in offsets]
        )

    return create_refutation(
        name, description, x, scenario.lift_segment(segment), margin, evaluate_offsets
    )


def _format_scenarios(scenarios: list[int]) -> str:
    return f"scenario {scenarios[0] + 1}" + f" and {len(scenarios) - 1} more" * (len(scenarios) > 1)
