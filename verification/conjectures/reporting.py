"""The `Check` that ends a search: a witness, the tightest case, or why there is no verdict."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dynamics.errors import ProblemError
from dynamics.games.game import Game
from dynamics.problems.writing import convert_to_plain
from dynamics.results import format_count, format_vector
from verification.conjectures.intervals import Interval, IntervalEvaluator
from verification.conjectures.language import Conjecture
from verification.conjectures.quantities import FlowVariant, PointQuantities
from verification.conjectures.search import MIN_WEIGHT, Case, GameSearch, rank_tightness
from verification.conjectures.shrinking import NUMBER_KEYS, round_weights
from verification.verdicts import Check, Verdict

NAME = "conjecture"
# "holds" needs a decision at this fraction of the points of every game, and as many whole paths.
MIN_DECIDED_FRACTION = 0.1
FIGURE_TIME_COUNT, FIGURE_HORIZON = 200, 0.5
MAX_PRINTED_PROBLEM = 200


@dataclass
class SearchSummary:
    """The totals and the extreme cases of all the tasks so far."""

    conjecture: Conjecture
    variant: FlowVariant
    seed: int
    skipped_count: int
    counts: dict[Game, Counter[str]] = field(default_factory=dict)
    horizon: float = 0.0
    tightest: tuple[Game, Case] | None = None
    undefined: tuple[Game, Case] | None = None

    def add_result(
        self,
        game: Game,
        counts: Counter[str],
        horizon: float,
        tightest: Case | None,
        undefined: Case | None,
    ) -> None:
        """Add the outcome of one task on `game`."""
        self.counts.setdefault(game, Counter()).update(counts)
        self.horizon = max(self.horizon, float(horizon))
        if tightest:
            pairs = filter(None, [self.tightest, (game, tightest)])
            self.tightest = min(pairs, key=lambda pair: rank_tightness(self.conjecture, pair[1]))
        if undefined and not self.undefined:
            self.undefined = game, undefined

    def export_totals(self) -> dict[str, Any]:
        """Return the amount of search."""
        totals = sum(self.counts.values(), Counter())
        return {
            "games": len(self.counts),
            "skipped_games": self.skipped_count,
            "points": totals["points"],
            "undecided_points": totals["undecided"],
            "paths": totals["paths"],
            "truncated_paths": totals["truncated"],
            "unconfirmed_violations": totals["unconfirmed"],
            "horizon": self.horizon,
            "min_start_weight": MIN_WEIGHT,
            "seed": self.seed,
        }

    def create_search(self, game: Game) -> GameSearch:
        """Return a new search of `game`."""
        return GameSearch(self.conjecture, game, self.variant, np.random.default_rng(self.seed))


def report_violation(
    summary: SearchSummary, shrunk: tuple[GameSearch, Case], original: tuple[GameSearch, Case]
) -> Check:
    """Return the refutation, unless ball arithmetic contradicts the floating-point result."""
    from verification.conjectures.confirmation import confirm_violation

    search, case = shrunk
    witness = _export_case(summary, search.game, case) | {"confirmed": False}
    witness["original"] = _export_case(summary, original[0].game, original[1])
    sides, curves = _measure_sides(search, case)
    proof = "The violation exceeds the numerical error, at two tolerances of the integrator."
    if case.time == 0:
        p, mu = round_weights(case.p), round_weights(case.mu)
        witness["exact"] = {"p": list(map(str, p)), "mu": list(map(str, mu))}
        try:
            witness["confirmed"] = confirm_violation(summary.conjecture, search.flow, p, mu)
            proof = "Ball arithmetic confirms it."
        except ProblemError as cause:
            proof = (
                f"It exceeds the numerical error, but ball arithmetic does not confirm it. {cause}"
            )
        else:
            if not witness["confirmed"] and case is not original[1]:
                return report_violation(summary, original, original)
            if not witness["confirmed"]:
                detail = f"Ball arithmetic contradicts a violation {_describe_case(witness)}."
                return _create_check(summary, "inconclusive", detail, where=witness)
    detail = f"{summary.conjecture.text} fails {_describe_case(witness)}: {sides}. {proof}"
    if search.game is not original[0].game:
        detail += f" It was shrunk from a violation on {original[0].game.name}."
    return _create_check(summary, "refuted", detail, case.margin, witness, curves)


def report_search(summary: SearchSummary) -> Check:
    """Return the verdict of a search that found no violation."""
    totals = summary.export_totals()
    amount = (
        f"{format_count(totals['points'], 'point')} and {format_count(totals['paths'], 'path')} of "
        f"{format_count(totals['games'], 'game')}, up to t = {summary.horizon:.3g}"
    )
    caveats = {
        "undecided_points": "Points that the numerical error leaves undecided",
        "truncated_paths": "Paths that ended early",
        "skipped_games": "Games skipped because they lack an entry that it names",
    }
    notes = "".join(f" {text}: {totals[key]:,}." for key, text in caveats.items() if totals[key])
    if summary.undefined:
        where = _export_case(summary, *summary.undefined)
        detail = f"It is undefined {_describe_case(where)}. No violation was found at {amount}."
        return _create_check(summary, "inconclusive", detail + notes, where=where)
    if (obstacle := _find_obstacle(summary)) or summary.tightest is None:
        detail = f"{obstacle} No violation was found at {amount}.{notes}"
        return _create_check(summary, "inconclusive", detail)
    game, case = summary.tightest
    where = _export_case(summary, game, case)
    sides, curves = _measure_sides(summary.create_search(game), case)
    detail = (
        f"No violation of {summary.conjecture.text} at {amount}. The tightest case is "
        f"{_describe_case(where)}: {sides}. Starts with an entry of p below {MIN_WEIGHT:g} were "
        f"not searched.{notes}"
    )
    return _create_check(summary, "holds", detail, case.margin, where, curves)


def _find_obstacle(summary: SearchSummary) -> str | None:
    """Return why the absence of a violation is no evidence for the conjecture, if it is not."""
    conjecture = summary.conjecture
    for game, counts in summary.counts.items():
        if counts["unconfirmed"]:
            return f"A violation on {game.name} did not recur at a smaller tolerance."
        if counts["undecided"] > (1 - MIN_DECIDED_FRACTION) * counts["points"]:
            if (
                conjecture.names & {"gap", "F_star"}
                and not summary.create_search(game).flow.is_concave
            ):
                return f"{game.name} is not proved concave, so gap and F_star have no upper bound."
            return f"On {game.name}, the numerical error hides the sign of the slack."
        if counts["undecided"] and any(link.is_strict for link in conjecture.inequalities):
            return f"On {game.name} the two sides may be equal, which a strict inequality excludes."
        if not conjecture.is_autonomous and not counts["followed"]:
            return f"The flow of {game.name} could not be followed."
    totals = summary.export_totals()
    if totals["truncated_paths"] > (1 - MIN_DECIDED_FRACTION) * totals["paths"]:
        return "The flow could not be followed to the end of most paths."
    return None


def _create_check(
    summary: SearchSummary,
    verdict: Verdict,
    detail: str,
    margin: float | None = None,
    where: dict[str, Any] | None = None,
    curves: dict[str, Any] | None = None,
) -> Check:
    evidence = {"conjecture": summary.conjecture.text, "search": summary.export_totals()}
    witness = where if verdict == "refuted" else None
    return Check(NAME, verdict, detail, margin, where, witness, evidence | (curves or {}))


def _export_case(summary: SearchSummary, game: Game, case: Case) -> dict[str, Any]:
    problem = convert_to_plain(game.problem) if "model" in game.problem else None
    return {
        "game": game.name,
        "problem": problem,
        "p": case.p,
        "mu": case.mu,
        "time": case.time,
        "conjecture": summary.conjecture.text,
        "speeds": list(summary.variant.speeds),
        "temperature": summary.variant.temperature,
    }


def _describe_case(case: dict[str, Any]) -> str:
    problem = case["problem"] or {}
    numbers = (
        ", ".join(f"{key} = {problem[key]}" for key in NUMBER_KEYS[:4] if key in problem)
        .replace(".0,", ",")
        .replace(".0]", "]")
    )
    is_short = 0 < len(numbers) <= MAX_PRINTED_PROBLEM
    game = f"the {problem['model']} game with {numbers}" if is_short else case["game"]
    start = f"p = {format_vector(case['p'])} and mu = {format_vector(case['mu'])}"
    return f"on {game}, at t = {case['time']:.6g} from {start}"


@np.errstate(all="ignore")
def _measure_sides(search: GameSearch, case: Case) -> tuple[str, dict[str, Any]]:
    """Return a clause with both sides of the inequality at `case`, and their curves in time."""
    conjecture, until = search.conjecture, 2 * case.time or FIGURE_HORIZON
    path = search.integrate_path(case.p, case.mu, until)
    points = PointQuantities(search.flow, case.p[None], case.mu[None])
    if path and (case.time or not np.isfinite(search.evaluate_points(points).margin[0])):
        points = search.sample_path(path, np.array([case.time]))
    inequality = conjecture.inequalities[search.evaluate_points(points).inequality[-1]]

    def compute_sides(points: PointQuantities) -> list[Interval]:
        evaluator = IntervalEvaluator(points.compute_variables(conjecture))
        return [Interval(*(part + 0 * points.t for part in evaluator[x])) for x in inequality[:2]]

    sides = compute_sides(points)
    clauses = [
        f"{label} {_format_last_value(side)}"
        for label, side, expression in zip(inequality.labels, sides, inequality[:2])
        if not expression.is_Rational
    ]
    curves: dict[str, Any] = {}
    if path:
        times = np.append(np.linspace(0, until, FIGURE_TIME_COUNT), case.time)
        points = search.sample_path(path, times)
        curves = {
            "t": points.t,
            "sides": [side.midpoint for side in compute_sides(points)],
            "is_violated": search.evaluate_points(points).is_violated,
            "values": [float(side.midpoint[-1]) for side in sides],
            "labels": list(inequality.labels),
        }
    return " and ".join(clauses) or " against ".join(inequality.labels), curves


def _format_last_value(interval: Interval) -> str:
    """Return the value at the last point to the digits that are known, or else its bounds."""
    lower, upper = float(interval.lower[-1]), float(interval.upper[-1])
    for digits in range(6, 1, -1):
        if upper - lower <= abs(lower) * 10.0**-digits:
            return f"= {(lower + upper) / 2:.{digits}g}"
    return f"is between {lower:.3g} and {upper:.3g}"
