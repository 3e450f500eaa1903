"""Concavity of a formula by composition rules."""

from __future__ import annotations

from collections.abc import Iterable
from fractions import Fraction
from functools import reduce
from math import inf
from typing import Any, NamedTuple

from verification.certificates.checker.arithmetic import (
    ONE,
    ZERO,
    Number,
    get_lower,
    get_upper,
)
from verification.certificates.checker.claims import (
    CLAIMS,
)
from verification.certificates.checker.expressions import (
    Node,
    create_node,
    evaluate_node,
    list_symbols,
    name_entries,
)
from verification.certificates.checker.formulas import (
    FormulaModel,
)
from verification.certificates.checker.inputs import (
    require,
    require_keys,
)


class Shape(NamedTuple):
    """What is known of a function f that is defined on the whole open simplex.

    f >= floor, strictly if `is_strict`. If f >= 0, then f^a/a is concave for a <= alpha and convex
    for a >= beta, where a = 0 stands for log f. An affine f has its values at the `vertices`.
    """

    floor: Any = -inf
    is_strict: bool = False
    is_concave: bool = False
    is_convex: bool = False
    alpha: Any = -inf
    beta: Any = inf
    vertices: list[Number] | None = None

    def exceeds_bound(self, bound: int) -> bool:
        """Return whether f > `bound`."""
        return (self.floor, self.is_strict) > (bound, False)


def create_affine(vertices: list[Number]) -> Shape:
    """Return the shape of the affine function that has these values at the vertices."""
    bounds = [get_lower(value) for value in vertices]
    return Shape(min(bounds), max(bounds) > min(bounds), True, True, vertices=vertices)


def combine_orders(orders: Iterable[Any]) -> Any:
    """Return the alpha of a product of positive factors, by Hoelder's inequality for means."""
    return reduce(
        lambda a, b: a * b / (a + b) if a + b > 0 else ZERO if a == b == 0 else -inf,
        sorted(orders, reverse=True),
    )


class CompositionRules:
    """The derivation of a formula's shape, with one entry of `steps` for each rule applied."""

    def __init__(self, arm_count: int) -> None:
        self.arms = list(name_entries("p", range(arm_count)))
        self.steps: list[dict[str, str]] = []

    def format_node(self, node: Node) -> str:
        """Return an expression as text."""
        if not isinstance(node, tuple):
            return f"({node})" if "/" in str(node) or "-" in str(node) else str(node)
        operator, parts = node[0], [self.format_node(part) for part in node[1:]]
        if operator in "+*^/":
            return f"({'1/' * (operator == '/')}{operator.join(parts)})"
        return f"{operator}({', '.join(parts)})" if parts else operator

    def get_constant(self, node: Node) -> Number | None:
        """Return the value of `node`, or None if it depends on p."""
        return evaluate_node(node, {}) if list_symbols(node).isdisjoint(self.arms) else None

    def derive_shape(self, node: Node) -> Shape:
        """Derive the shape of `node`, or reject it if it may be undefined."""
        if (constant := self.get_constant(node)) is not None:
            order = Fraction(10**6) if get_lower(constant) > 0 else -ONE  # Every order is valid.
            shape = create_affine([constant] * len(self.arms))
            return shape._replace(alpha=order, beta=-order) if shape.floor >= 0 else shape
        if isinstance(node, str):
            shape = create_affine([Fraction(arm == node) for arm in self.arms])
            return shape._replace(alpha=ONE, beta=ONE)
        rule, f = self.apply_rule(node)
        concave, convex = f.is_concave or f.alpha >= 1, f.is_convex or f.beta <= 1
        alpha = max(f.alpha, ONE) if concave and f.floor >= 0 else f.alpha
        beta = min(f.beta, ONE) if convex and f.floor >= 0 else f.beta
        facts = {"positive": f.exceeds_bound(0), "concave": concave, "convex": convex}
        facts |= {
            f"{alpha}-concave": alpha not in (1, -inf),
            f"{beta}-convex": beta not in (1, inf),
        }
        conclusion = ", ".join(fact for fact in facts if facts[fact]) or "defined"
        self.steps.append({"expression": self.format_node(node), "rule": rule, "is": conclusion})
        return f._replace(is_concave=concave, is_convex=convex, alpha=alpha, beta=beta)

    def apply_rule(self, node: Node) -> tuple[str, Shape]:
        """Return the name of the rule for the outermost operator of `node`, and its result."""
        operator, first = node[:2]
        if operator in ("*", "/"):
            return self.apply_product_rule(node)
        if operator == "^" and not isinstance(node[2], Fraction):
            return "exp", self.derive_shape(("exp", ("*", node[2], create_node("log", first))))
        if operator == "abs":
            shape = self.derive_shape(("max", first, ("*", -ONE, first)))
            return "abs", shape if shape.floor >= 0 else shape._replace(floor=0, is_strict=False)
        parts: list[Any] = [self.derive_shape(part) for part in node[1:]]
        u, bounds = parts[0], [(part.floor, part.is_strict) for part in parts]
        concave, convex = all(f.is_concave for f in parts), all(f.is_convex for f in parts)
        if operator == "+" and all(f.vertices for f in parts):
            return "affine", create_affine([*map(sum, zip(*(f.vertices for f in parts)))])
        if operator == "+":  # The orders are those of Minkowski's inequality.
            alpha, beta = min(f.alpha for f in parts), max(f.beta for f in parts)
            orders = [alpha if alpha >= 1 else -inf, beta if beta <= 1 else inf]
            if len(parts) == 2 and first == 1 and node[2][:1] == ("erf",):
                is_log_concave = self.derive_shape(node[2][1]).is_concave
                orders[0] = max(orders[0], ZERO if is_log_concave else -inf)
            floor, is_strict = sum(f.floor for f in parts), any(f.is_strict for f in parts)
            return "sum", Shape(floor, is_strict, concave, convex, orders[0], orders[1])
        if operator == "min":
            return "min", Shape(*min(bounds), is_concave=concave)
        if operator == "max":
            return "max", Shape(*max(bounds), is_convex=convex)
        if operator == "exp":
            return "exp", Shape(
                0, True, alpha=ZERO if concave else -inf, beta=ZERO if convex else inf
            )
        if operator == "erf":
            return "erf", Shape(0, u.exceeds_bound(0), concave) if u.floor >= 0 else Shape(-1, True)
        if operator == "^" and u.floor < 0 and node[2] > 0 and node[2] % 2 == 0:
            return "even power", Shape(0, beta=1 / node[2] if u.vertices else inf)
        is_defined = u.floor >= 0 if operator == "^" and node[2] > 0 else u.exceeds_bound(0)
        require(is_defined, f"no rule shows that {self.format_node(first):.60} is positive")
        if operator == "log":
            floor = 0 if u.floor >= 1 else -inf
            return "log", Shape(floor, u.exceeds_bound(1), u.alpha >= 0, u.beta <= 0)
        require(operator == "^" and node[2], f"there is no rule for {self.format_node(node):.60}")
        alpha, beta = (u.alpha, u.beta) if node[2] > 0 else (u.beta, u.alpha)
        return "power", Shape(0, u.exceeds_bound(0), alpha=alpha / node[2], beta=beta / node[2])

    def apply_product_rule(self, node: Node) -> tuple[str, Shape]:
        """Apply the rule for a constant times a product of factors and of reciprocals."""
        scale, above, below = ONE, list[Any](), list[Any]()
        pending = [(node, False)]
        while pending:
            part, is_divisor = pending.pop()
            if (constant := self.get_constant(part)) is not None:
                scale = scale / constant if is_divisor else scale * constant
            elif part[0] == "*" or (part[0] == "/" and not is_divisor):
                pending += [(inner, is_divisor or part[0] == "/") for inner in part[1:]]
            else:
                (below if is_divisor else above).append(self.derive_shape(part))
        require(all(f.exceeds_bound(0) for f in below), "no rule shows that a divisor is positive")
        if len(above) == 1 and not below:
            rule, f = "multiple", above[0]
        elif all(f.exceeds_bound(0) for f in above):
            alpha = combine_orders([f.alpha for f in above] + [-f.beta for f in below])
            beta = -combine_orders([-f.beta for f in above] + [f.alpha for f in below])
            rule, f = "product", Shape(0, True, alpha >= 1, beta <= 1, alpha, beta)
        else:
            rule, f = "product", Shape()
        if len(above) in (1, 2) and len(below) == 1 and all(f.vertices for f in above + below):
            # If b = s h - r a, then a b/h = s a - r a^2/h, and a^2/h is convex.
            a, b, *_ = [f.vertices for f in above] + [[ONE] * len(self.arms)]
            h = below[0].vertices
            if all(isinstance(value, Fraction) for value in a + b + h):
                k = h.index(max(h))
                a, b = ([x[i] - h[i] * x[k] / h[k] for i in range(len(h))] for x in (a, b))
                r = next((-y / x for x, y in zip(a, b) if x), ZERO)
                if all(y == -r * x for x, y in zip(a, b)):
                    rule, f = (
                        "quadratic over linear",
                        f._replace(is_concave=r >= 0, is_convex=r <= 0),
                    )
        if f.vertices:
            return "affine", create_affine([scale * value for value in f.vertices])
        if get_lower(scale) > 0:
            return rule, f._replace(floor=get_lower(scale * f.floor) if f.floor > -inf else -inf)
        require(get_upper(scale) <= 0, "the sign of a constant factor is unknown")
        return rule, Shape(is_concave=f.is_convex, is_convex=f.is_concave)


def derive_concavity(game: FormulaModel) -> list[list[dict[str, str]]]:
    """Return for each scenario the steps that prove its D defined and concave."""
    derivations = [CompositionRules(game.arm_count) for _ in game.formulas]
    for number, (rules, formula) in enumerate(zip(derivations, game.formulas), 1):
        require(rules.derive_shape(formula).is_concave, f"no rule shows scenario {number} concave")
    return [rules.steps for rules in derivations]


def check_concavity(game: Any, claim: dict) -> str:
    """Replay the composition rules, and compare each step with that of the claim."""
    require_keys(claim, "kind steps")
    require(derive_concavity(game) == claim["steps"], "a step does not follow by its rule")
    game.is_concave = True
    return "Each D is defined and concave inside the simplex."


CLAIMS["concavity"] = check_concavity
