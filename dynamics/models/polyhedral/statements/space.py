"""The variables of statements, and the coordinates z in which their comparisons are linear.

z is the means, row by row, or θ in a linear or logistic model. The variables of statements are the
entries of z, followed in those two models by the means of the arms and then of the targets.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Context, Decimal
from fractions import Fraction
from functools import cached_property

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.games.families import FAMILIES
from dynamics.models.polyhedral.records import Row
from dynamics.models.polyhedral.statements.feasibility import LinearInequality, create_inequality
from dynamics.models.polyhedral.statements.logic import PiecewiseLinear, Relation, Values

IRRATIONAL_DIGITS = 50
MAX_LOGIT = 300
_CONTEXT = Context(prec=IRRATIONAL_DIGITS)


@dataclass(eq=False)
class InstanceSpace:
    """The instances of a model. Exact arrays have dtype object and hold `Fraction`."""

    model: str
    origin: Array
    """The exact z at which searches start, in the shape of `means` or `theta`. Its only other
    effect is that a mean on the boundary of its range may stay there."""
    features: Array | None = None
    """The exact arms of a linear or logistic model, followed by its targets."""
    arm_count: int = 0
    is_exact: bool = True
    """Set to False when an irrational number in a statement is rounded."""

    @cached_property
    def names(self) -> list[str]:
        """The name of each variable."""
        if self.features is None:
            indices = np.ndindex(self.origin.shape)
            return ["m" + "_".join(str(k + 1) for k in index) for index in indices]
        counts = self.origin.size, self.arm_count, len(self.features) - self.arm_count
        prefixes = "theta", "m", "target"
        return [f"{p}{k + 1}" for p, count in zip(prefixes, counts) for k in range(count)]

    @cached_property
    def groups(self) -> dict[str, range]:
        """The variables that `m`, `theta`, a row such as `m2` or a column such as `m_1` lists."""
        size = self.origin.size
        if self.features is not None:
            return {"theta": range(size), "m": range(size, size + self.arm_count)}
        groups = {"m": range(size)}
        if self.origin.ndim == 2:
            arm_count, width = self.origin.shape
            groups |= {f"m{i + 1}": range(i * width, (i + 1) * width) for i in range(arm_count)}
            groups |= {f"m_{k + 1}": range(k, size, width) for k in range(width)}
        return groups

    @property
    def item_variables(self) -> range:
        """The means among which a task decides: those of the targets if there are any."""
        arms = self.groups["m"]
        return range(arms.stop, len(self.names)) or arms

    def compute_values(self, instance: Array) -> Values:
        """Return the value of each variable at z = `instance`; exact if that has dtype object."""
        values = list(instance.ravel().tolist())
        if self.features is None:
            return values
        if instance.dtype != object:
            means = self._float_features @ instance
            is_logistic = self.model == "logistic"
            return values + list(np.exp(-np.logaddexp(0, -means)) if is_logistic else means)
        means = self.features @ instance
        return values + list(map(_compute_sigmoid, means) if self.model == "logistic" else means)

    @cached_property
    def _float_features(self) -> Array:
        return np.array(self.features, dtype=float)

    def list_range_inequalities(self) -> list[LinearInequality]:
        """Return the inequalities that keep the divergence from `origin` finite."""
        if self.features is not None:
            return []
        return [
            LinearInequality(((variable, sign),), sign * int(bound), mean != bound)
            for sign, bound in zip((-1, 1), FAMILIES[self.model].mean_bounds)
            if math.isfinite(bound)
            for variable, mean in enumerate(self.origin.flat)
        ]

    def convert_relation(self, relation: Relation) -> LinearInequality:
        """Return an affine `relation` as an inequality in z, which may have no terms."""
        terms, bound = relation.expression.terms, -relation.expression.constant
        if self.features is None or all(variable < self.origin.size for variable in terms):
            return create_inequality(terms, bound, relation.is_strict)
        if self.model == "logistic":
            terms, bound = self._convert_to_logits(relation)
        size = self.origin.size
        combined = {variable: value for variable, value in terms.items() if variable < size}
        for variable, coefficient in terms.items():
            for k, feature in enumerate(self.features[variable - size] if variable >= size else ()):
                combined[k] = combined.get(k, 0) + coefficient * feature
        return create_inequality(combined, bound, relation.is_strict)

    def _convert_to_logits(self, relation: Relation) -> tuple[Mapping[int, Fraction], Fraction]:
        """Return the terms and the bound of `relation` with each mean replaced by its logit."""
        terms, bound = relation.expression.terms, -relation.expression.constant
        first, *others = terms.values()
        if min(terms) >= self.origin.size:
            if not others and not 0 < bound / first < 1:
                return {}, bound - first / 2
            if not others:
                self.is_exact &= bound / first == Fraction(1, 2)
                return terms, first * _compute_logit(bound / first)
            # σ(u) ≤ σ(v) is u ≤ v, and σ(u) + σ(v) ≤ 1 is u + v ≤ 0.
            if (others, bound) in (([-first], 0), ([first], first)):
                return terms, Fraction(0)
        raise ProblemError(
            f"{self.format_relation(relation)!r:.80} makes the inner problem nonconvex: in a "
            "logistic model a mean may be compared only with another mean or with a number."
        )

    def create_rows(self, inequalities: Sequence[LinearInequality]) -> tuple[str, list[Row]]:
        """Return the family of the `RewardModel`, and the closed `inequalities` in its z."""
        family = {"linear": "gaussian", "logistic": "bernoulli"}.get(self.model, self.model)
        if family == "exponential":
            in_rates = [self._convert_to_rates(inequality) for inequality in inequalities]
            if all(in_rates):
                inequalities = list(filter(None, in_rates))
            else:
                family = "exponential-means"
        rows = []
        for terms, bound, _ in inequalities:
            scale = max(abs(coefficient) for _, coefficient in terms)
            scaled = tuple((variable, Fraction(value, scale)) for variable, value in terms)
            rows.append(Row(scaled, Fraction(bound, scale)))
        return family, rows

    def _convert_to_rates(self, inequality: LinearInequality) -> LinearInequality | None:
        """Return `inequality` in the rates 1/mean, or None if it is convex but not linear there."""
        terms, bound, is_strict = inequality
        if len(terms) == 1 and bound:
            return LinearInequality(((terms[0][0], -bound),), -terms[0][1], is_strict)
        if len(terms) == 2 and not bound:
            (first, a), (second, b) = terms
            return LinearInequality(((first, b), (second, a)), 0, is_strict)
        # The rate of the one mean on the larger side is at most a concave function of the others.
        if sum(value < 0 for _, value in terms) + (bound > 0) <= 1:
            return None
        scale = max(abs(value) for _, value in terms)
        scaled = {variable: Fraction(value, scale) for variable, value in terms}
        relation = Relation(PiecewiseLinear(scaled, Fraction(-bound, scale)), is_strict)
        raise ProblemError(
            f"{self.format_relation(relation)!r:.80} makes the inner problem nonconvex: with "
            "exponential rewards, the larger side of an inequality must be one mean or one number."
        )

    def format_relation(self, relation: Relation) -> str:
        """Return an affine `relation` as text, such as "m1 <= m2 + 0.5"."""
        sides: tuple[list[str], list[str]] = [], []
        for variable, value in sorted(relation.expression.terms.items()):
            factor = "" if abs(value) == 1 else f"{format_number(abs(value))}*"
            sides[value < 0].append(factor + self.names[variable])
        lower, upper = map(" + ".join, sides)
        constant, equality = relation.expression.constant, "" if relation.is_strict else "="
        if not lower:
            return f"{upper or 0} >{equality} {format_number(constant)}"
        if upper and constant:
            upper += f" {'+' if constant < 0 else '-'} {format_number(abs(constant))}"
        return f"{lower} <{equality} {upper or format_number(-constant)}"


def format_number(value: Fraction | float) -> str:
    """Return `value` with six significant digits."""
    if isinstance(value, Fraction) and value and not 1e-300 < abs(value) < 1e300:
        return f"{_CONTEXT.divide(value.numerator, value.denominator):.5e}"
    return f"{float(value):g}"


def _compute_sigmoid(logit: Fraction) -> Fraction:
    if abs(logit) > MAX_LOGIT:
        raise ProblemError(f"In a logistic model, arms·theta must be within ±{MAX_LOGIT}.")
    odds = Fraction(_CONTEXT.exp(_CONTEXT.divide(abs(logit.numerator), logit.denominator)))
    return (odds if logit > 0 else 1) / (1 + odds)


def _compute_logit(mean: Fraction) -> Fraction:
    successes, failures = Decimal(mean.numerator), Decimal(mean.denominator - mean.numerator)
    return Fraction(_CONTEXT.ln(successes)) - Fraction(_CONTEXT.ln(failures))
