"""A counterexample to a conjecture at the start of the flow."""

from __future__ import annotations

import json
from fractions import Fraction
from itertools import combinations
from operator import mul
from typing import Any

from verification.certificates.checker.arithmetic import (
    ONE,
    ZERO,
    Dual,
    Enclosure,
    Number,
    apply_function,
    compute_dot,
    compute_max,
    get_lower,
    get_slope,
    get_upper,
)
from verification.certificates.checker.bandits import (
    ExactBandit,
    LinearRow,
    apply_terms,
    compute_kl,
    compute_xlogy,
)
from verification.certificates.checker.claims import (
    CLAIMS,
)
from verification.certificates.checker.expressions import (
    COMPARISONS,
    OPERATORS,
    Node,
    evaluate_node,
    list_symbols,
    name_entries,
    parse_text,
    read_names,
)
from verification.certificates.checker.formulas import (
    compute_gradient,
    compute_tangent,
)
from verification.certificates.checker.inputs import (
    read_list,
    read_number,
    read_weights,
    require,
    require_keys,
)


def compute_D(game: Any, p: list[Number]) -> list[Number]:
    """Return each D(p, x). In a bandit, every scenario must be one comparison."""
    if not isinstance(game, ExactBandit):
        return game.compute_D(p)
    is_simple = game.task not in ("answers", "pareto") and "structure" not in game.problem
    require(is_simple and game.model != "logistic", "D has no closed form in this problem")
    require(len(game.contradictions) == 1, "the problem needs the key 'answer'")
    rows = [
        x
        for x in next(iter(game.contradictions.values()))[1:]
        if isinstance(x, LinearRow) and x.terms
    ]
    require(rows, "D has no closed form in this problem")
    weights = [weight * precision for weight, precision in zip(p, game.precisions, strict=True)]
    if game.model in ("gaussian", "linear"):
        # Eliminating theta from [[M, y], [y', 0]] leaves -y' M^-1 y, where M is the design.
        size, normals = len(game.truth), [row.terms for row in rows]
        columns = [[terms.get(i, ZERO) for terms in game.features] for i in range(size)]
        table = [
            [compute_dot(weights, map(mul, columns[i], column)) for column in columns]
            + [y.get(i, ZERO) for y in normals]
            for i in range(size)
        ]
        for i, j in combinations(range(size), 2):
            table[j] = [b - a * table[j][i] / table[i][i] for a, b in zip(table[i], table[j])]
        return [
            (apply_terms(row.terms, game.truth) - row.bound) ** 2
            / 2
            / sum(line[x] * line[x] / line[i] for i, line in enumerate(table))
            for x, row in enumerate(rows, size)
        ]
    D = []
    for terms, bound, _ in rows:
        coefficients = [*terms.values()]
        if len(terms) == 1:
            u = bound / coefficients[0]
        else:  # Both arms move to their weighted mean.
            require(len(terms) == 2 and sum(coefficients) == 0 == bound, "D has no closed form")
            power = -1 if game.model == "exponential" else 1
            u = sum(weights[i] * game.truth[i] ** power for i in terms) / sum(
                weights[i] for i in terms
            )
            u = u if power == 1 else ONE / u
        require(game.model == "exponential" or get_lower(u) >= 0, "a scenario is empty")
        require(game.model != "bernoulli" or get_upper(u) <= 1, "a scenario is empty")
        D.append(sum(weights[i] * compute_kl(game.model, game.truth[i], u) for i in terms))
    return D


def compute_reply(scores: list[Number], temperature: Fraction) -> list[Number]:
    """Return the logit reply to `scores`, or at temperature 0 the unique best vertex."""
    if not temperature:
        best = compute_max(duals := [Dual(score, ZERO) for score in scores])
        return [Fraction(dual is best) for dual in duals]
    shift = max(map(get_upper, scores))
    terms = [apply_function("exp", (score - shift) / temperature) for score in scores]
    return [term / sum(terms) for term in terms]


def compute_regret(scores: list[Number], weights: list[Number], temperature: Fraction) -> Number:
    """Return V_p for the scores g and the weights p, or V_mu for -D and mu."""
    if not temperature:
        return compute_max(scores) - compute_dot(weights, scores)
    pairs = zip(weights, compute_reply(scores, temperature))
    return temperature * sum(compute_xlogy(w, w / reply) for w, reply in pairs)


def compute_scores(game: Any, p: list[Number], mu: list[Number]) -> tuple[list, list]:
    """Return D, and the gradient g of F in p."""
    nested = [Dual(weight, ZERO) for weight in mu]
    return compute_D(game, p), compute_gradient(
        lambda q: compute_dot(nested, compute_D(game, q)), p
    )


def compute_velocities(
    game: Any, p: list, mu: list, speeds: list, temperature: Fraction
) -> list[list]:
    """Return the time derivatives of p and of mu."""
    D, g = compute_scores(game, p, mu)
    return [
        [speed * (target - w) for w, target in zip(weights, compute_reply(scores, temperature))]
        for weights, scores, speed in zip((p, mu), (g, [x * -1 for x in D]), speeds)
    ]


def check_counterexample(game: Any, claim: dict) -> str:
    """Check that a conjecture fails at t = 0 on the flow from (p, mu)."""
    require_keys(claim, "kind conjecture p mu speeds temperature", "step responses")
    p = read_weights(claim["p"], game.arm_count, interior=True)
    mu = read_weights(claim["mu"], len(compute_D(game, p)))
    speeds, temperature = (
        read_list(claim["speeds"], read_number, 2),
        read_number(claim["temperature"]),
    )
    require(min(speeds) > 0 and temperature >= 0, "the speeds or the temperature are out of range")

    def enclose_best_payoff(mu: list[Number], response: Any) -> Enclosure:
        require(game.is_concave and min(map(get_lower, mu)) >= 0, "F may not be concave in p")
        q = read_weights(response, game.arm_count, interior=True)
        plane = compute_tangent(lambda point: compute_dot(mu, compute_D(game, point)), q)
        return Enclosure(get_lower(compute_dot(q, plane)), max(map(get_upper, plane)))

    D, g = compute_scores(game, p, mu)
    entries = [*map(name_entries, ("p", "mu", "D", "g"), (p, mu, D, g))]
    names = ["t", "F", "min_D", "F_star", "gap", "V", "V_p", "V_mu"] + [
        name for x in entries for name in x
    ]
    conjecture = parse_text(claim["conjecture"], read_names({}, names), ("d", "initial"))
    links, symbols = (
        conjecture[1:] if conjecture[0] == "and" else [conjecture],
        list_symbols(conjecture),
    )
    require(all(link[0] in COMPARISONS for link in links), "the conjecture is not an inequality")
    require(not has_nested_d(conjecture), "d is nested")
    values: dict[str, Number] = {"t": Dual(ZERO, ONE) if "d" in symbols else ZERO}
    point: list[Number] = p
    mixture: list[Number] = mu
    if "d" in symbols:
        velocities = compute_velocities(game, p, mu, speeds, temperature)
        point, mixture = ([*map(Dual, *pair)] for pair in zip((p, mu), velocities))
        D, g = compute_scores(game, point, mixture)
    for prefix, vector in zip(("p", "mu", "D", "g"), (point, mixture, D, g)):
        values |= name_entries(prefix, vector)
    values["F"] = compute_dot(mixture, D)
    if symbols & {"min_D", "gap"}:
        values["min_D"] = OPERATORS["min"](*D)
    if symbols & {"V", "V_p", "V_mu"}:
        values["V_p"] = compute_regret(g, point, temperature)
        values["V_mu"] = compute_regret([x * -1 for x in D], mixture, temperature)
        values["V"] = values["V_p"] + values["V_mu"]
    if "F_star" in symbols:
        require(hasattr(game, "value"), "a value claim must precede the use of F_star")
        values["F_star"] = game.value
    if "gap" in symbols:
        require((step := read_number(claim["step"])) > 0, "the step must be positive")
        mixtures = [[w + h * get_slope(x) for w, x in zip(mu, mixture)] for h in (-step, 0, step)]
        responses = read_list(claim["responses"], list, 3)
        before, best, after = map(enclose_best_payoff, mixtures, responses)
        # max_q F(q, mu) is convex in mu, so difference quotients enclose its derivative.
        slope = Enclosure(get_lower(best - before) / step, get_upper(after - best) / step)
        values["gap"] = (Dual(best, slope) if "d" in symbols else best) - values["min_D"]
    excesses = (
        (evaluate_node(left, values) - evaluate_node(right, values))
        * (1 if "<" in relation else -1)
        for relation, left, right in links
    )
    require(any(get_lower(excess) > 0 for excess in excesses), "no violation is established")
    state = {key: claim[key] for key in ("p", "mu", "speeds", "temperature")}
    return f"The conjecture {claim['conjecture']!a} is false at t = 0 for {json.dumps(state)}."


def has_nested_d(node: Node, is_inside: bool = False) -> bool:
    """Return whether `node` has a time derivative inside another."""
    if not isinstance(node, tuple):
        return False
    is_derivative = node[0] == "d"
    return (is_derivative and is_inside) or any(
        has_nested_d(x, is_inside or is_derivative) for x in node
    )


CLAIMS["counterexample"] = check_counterexample
