"""Create each kind of claim. A function raises ValueError with the reason if it finds no proof."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from fractions import Fraction
from typing import Any

import numpy as np

from dynamics.equilibrium import Solution, best_response, solve
from dynamics.errors import ProblemError
from dynamics.games.game import Game
from dynamics.problems.building import build
from dynamics.progress import show_progress
from verification.certificates.checker.arithmetic import get_lower
from verification.certificates.checker.bandits import ExactBandit
from verification.certificates.checker.concavity import derive_concavity
from verification.certificates.checker.conjectures import check_counterexample, compute_velocities
from verification.certificates.checker.formulas import FormulaModel
from verification.certificates.lower_bound import LowerBoundProver
from verification.certificates.rationals import (
    MIN_WEIGHT,
    format_bound,
    format_numbers,
    round_weights,
)
from verification.certificates.upper_bound import list_alternatives, list_tangent_planes
from verification.hypotheses import audit

MAX_RELATIVE_WIDTH = 1e-9
# The steps of the difference quotients that enclose d(gap), in the order in which they are tried.
GAP_STEPS = ("1e-4", "1e-6", "1e-2", "1e-8")


def compute_relative_width(claim: Mapping[str, Any]) -> float:
    """Return the width of a value claim relative to |F*|, or its absolute width if F* may be 0."""
    lower, upper = Fraction(claim["lower"]), Fraction(claim["upper"])
    return float((upper - lower) / (max(abs(lower), abs(upper)) if lower * upper > 0 else 1))


def create_value_claim(solution: Solution, model: ExactBandit | FormulaModel) -> dict[str, Any]:
    """Return the first claim whose bracket is narrow enough, or else the narrowest."""
    is_bandit = isinstance(model, ExactBandit)
    claims, reason = [], "no proof was found"
    for proofs in (_list_bandit_proofs if is_bandit else _list_formula_proofs)(solution, model):
        claim = {"kind": "value", "lower": "", "upper": "", **proofs}
        try:
            lower, upper = model.compute_bracket(claim)
        except (ValueError, ArithmeticError) as error:
            reason = str(error)
            continue
        if lower > 0 or not is_bandit:
            claims.append(
                claim | {"lower": format_bound(lower, False), "upper": format_bound(upper, True)}
            )
            if compute_relative_width(claims[-1]) <= MAX_RELATIVE_WIDTH / 10:
                break
    if not claims:
        raise ValueError(reason)
    return min(claims, key=compute_relative_width)


def _list_bandit_proofs(solution: Solution, model: Any) -> Iterator[dict[str, Any]]:
    game = solution.game
    answer = game.answer.number if game.answer else 1
    witnesses: dict[str, list[dict]] = {}
    with show_progress(
        "Bounding each correct answer", len(model.contradictions)
    ) as report_progress:
        for number in model.contradictions:
            other = solution if number == answer else None
            with suppress(ProblemError):  # An answer that is true with no margin has no game.
                other = other or solve(build({**game.problem, "answer": number}))
            witnesses[str(number)] = list_alternatives(model, number, other)
            report_progress(len(witnesses))
    alternative = ("and", model.structure, model.contradictions[answer])
    for is_interior in (False, True)[: 1 + int(solution.p.min() < MIN_WEIGHT)]:
        p = round_weights(solution.p, is_interior)
        prover = LowerBoundProver(model, p, solution.lower * (1 - MAX_RELATIVE_WIDTH / 2))
        proof = prover.prove_statement(alternative)
        yield {"answer": answer, "p": format_numbers(p), "proof": proof, "witnesses": witnesses}


def _list_formula_proofs(solution: Solution, model: Any) -> Iterator[dict[str, Any]]:
    for p, witnesses in list_tangent_planes(model, solution):
        for is_interior in (False, True)[: 1 + int(p.min() < MIN_WEIGHT)]:
            yield {"p": format_numbers(round_weights(p, is_interior)), "witnesses": witnesses}


def create_curvature_claim(game: Game, model: FormulaModel) -> dict[str, Any]:
    """Return a claim of concavity, or else a counterexample to it."""
    try:
        return {"kind": "concavity", "steps": derive_concavity(model)}
    except ValueError as error:
        concavity = next(check for check in audit(game).checks if check.name == "concavity")
        if not (concavity.witness and "step" in concavity.witness["exact"]):
            verdict = f"`check` gives the verdict {concavity.verdict!r}"
            raise ValueError(f"among the checker's composition rules, {error}; {verdict}") from None
    exact = concavity.witness["exact"]
    p, direction = (np.array([*map(Fraction, exact[key])]) for key in ("p", "direction"))
    endpoints = [
        format_numbers([*p + sign * Fraction(exact["step"]) * direction]) for sign in (-1, 1)
    ]
    return {
        "kind": "nonconcavity",
        "scenario": concavity.witness["scenario"] + 1,
        "endpoints": endpoints,
    }


def create_counterexample_claim(
    game: Game, model: Any, witness: Mapping[str, Any]
) -> dict[str, Any]:
    """Return the claim that the conjecture of `witness` fails at its start."""
    if witness.get("time"):
        raise ValueError(
            f"the violation is at t = {witness['time']:g}, and the checker integrates no flow"
        )
    exact = witness.get("exact") or {key: round_weights(witness[key]) for key in ("p", "mu")}
    p, mu = ([*map(Fraction, exact[key])] for key in ("p", "mu"))
    speeds = [Fraction(repr(float(speed))) for speed in witness.get("speeds", (1, 1))]
    temperature = Fraction(repr(float(witness.get("temperature", 0))))
    claim = {"kind": "counterexample", "conjecture": witness["conjecture"]}
    claim |= {"p": format_numbers(p), "mu": format_numbers(mu), "speeds": format_numbers(speeds)}
    claim["temperature"] = format_numbers([temperature])[0]
    if "gap" not in claim["conjecture"].lower():
        return claim
    velocity = [Fraction(0)] * len(mu)
    with suppress(ValueError):  # At a tie, the checker accepts only a conjecture without d(...).
        velocity = [*map(get_lower, compute_velocities(model, p, mu, speeds, temperature)[1])]
    for step in GAP_STEPS:
        mixtures = (
            np.array(mu, float) + h * float(step) * np.array(velocity, float) for h in (-1, 0, 1)
        )
        responses = (best_response(game, np.array(round_weights(x), float)) for x in mixtures)
        claim |= {
            "step": step,
            "responses": [format_numbers(round_weights(q, True)) for q in responses],
        }
        with suppress(ValueError):
            check_counterexample(model, claim)
            break
    return claim
