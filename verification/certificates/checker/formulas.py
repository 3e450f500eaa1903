"""Matrix games and formula games."""

from __future__ import annotations

from collections.abc import Callable
from fractions import Fraction
from typing import Any

from verification.certificates.checker.arithmetic import (
    ZERO,
    Dual,
    Number,
    compute_dot,
    get_lower,
    get_slope,
)
from verification.certificates.checker.claims import (
    CLAIMS,
    MODELS,
    bound_mixture,
)
from verification.certificates.checker.expressions import (
    evaluate_node,
    name_entries,
    parse_text,
    read_names,
)
from verification.certificates.checker.inputs import (
    read_index,
    read_list,
    read_table,
    read_weights,
    require,
    require_keys,
)


def compute_gradient(function: Callable[[list], Number], p: list[Number]) -> list[Number]:
    """Return the gradient of `function` at `p`."""
    duals = ([Dual(x, Fraction(i == j)) for j, x in enumerate(p)] for i in range(len(p)))
    return [get_slope(function(point)) for point in duals]


def compute_tangent(function: Callable[[list], Number], p: list[Number]) -> list[Number]:
    """Return the values at the vertices of the tangent plane of `function` at `p`."""
    gradient = compute_gradient(function, p)
    offset = function(p) - compute_dot(p, gradient)
    return [offset + slope for slope in gradient]


class FormulaModel:
    """A game whose D are given explicitly, by formulas or by the columns of a matrix."""

    def __init__(self, problem: dict) -> None:
        self.is_concave = problem["model"] == "matrix"
        if self.is_concave:
            require_keys(problem, "model payoff")
            payoff = read_table(problem["payoff"])
            self.arm_count, arms = len(payoff), name_entries("p", payoff)
            self.formulas = [
                ("+", *(("*", entry, arm) for entry, arm in zip(column, arms) if entry), ZERO)
                for column in zip(*payoff)
            ]
        else:
            require_keys(problem, "model n_arms scenarios", "parameters")
            self.arm_count = read_index(problem["n_arms"], 100_000) + 1
            names = read_names(problem, name_entries("p", range(self.arm_count)))
            self.formulas = read_list(problem["scenarios"], lambda text: parse_text(text, names))

    def compute_D(self, p: list[Number]) -> list[Number]:
        """Return D(p, x) for each scenario x."""
        values = name_entries("p", p)
        return [evaluate_node(formula, values) for formula in self.formulas]

    def compute_plane(self, witness: dict) -> list[Number]:
        """Return the tangent plane of one scenario's D, which is above D if that is concave."""
        formula = self.formulas[read_index(witness["scenario"], len(self.formulas))]
        point = read_weights(witness["p"], self.arm_count, interior=True)
        return compute_tangent(lambda q: evaluate_node(formula, name_entries("p", q)), point)

    def compute_bracket(self, claim: dict) -> tuple[Fraction, Fraction]:
        """Return the bounds on F* that the proofs in a value claim establish."""
        require_keys(claim, "kind lower upper p witnesses")
        require(self.is_concave, "a claim of concavity must precede a bracket")
        # A formula that is defined at a point of the boundary is continuous there.
        lower = min(map(get_lower, self.compute_D(read_weights(claim["p"], self.arm_count))))
        return lower, bound_mixture(claim["witnesses"], "scenario p", self.compute_plane)


def check_nonconcavity(game: Any, claim: dict) -> str:
    """Check that D lies below a chord at its midpoint."""
    require_keys(claim, "kind scenario endpoints")
    ends = read_list(claim["endpoints"], lambda p: read_weights(p, game.arm_count, True), 2)
    x = read_index(claim["scenario"], len(game.formulas))
    points = [*ends, [(a + b) / 2 for a, b in zip(*ends)]]
    left, right, middle = (evaluate_node(game.formulas[x], name_entries("p", p)) for p in points)
    require(get_lower(left + right - 2 * middle) > 0, "D is not shown to be below the chord")
    a, b = (", ".join(map(str, end)) for end in claim["endpoints"])
    return f"D of scenario {x + 1} is not concave: it is below its chord from ({a}) to ({b})."


MODELS.update(formula=FormulaModel, matrix=FormulaModel)
CLAIMS["nonconcavity"] = check_nonconcavity
