"""Exact forms of a bandit with independent arms."""

from functools import partial

import sympy
from flint import arb, fmpq

from dynamics.arrays import Array
from dynamics.formulas.balls import BallEvaluator
from dynamics.games.tasks import THRESHOLD_INDEX
from dynamics.models.unstructured.game import UnstructuredGame
from verification.exact.enclosure import compute_value_bounds
from verification.exact.faces import Face
from verification.exact.forms._contract import ComparisonForms, DirectSolution, ExactModel
from verification.exact.primitives import SignCondition
from verification.exact.simplification import collect_logs, simplify_expression

# Beyond these sizes of a threshold game's value, its weights refer to it by the symbol F.
MAX_EXPANDED_TERMS, MAX_EXPANDED_BITS = 20, 13_000


class UnstructuredForms(ComparisonForms):
    """D is the weighted KL cost of moving two means together, or one mean to the threshold."""

    game: UnstructuredGame

    def build_model(self) -> ExactModel:
        """Return the cost of each comparison, assuming that its outcome does not change."""
        family, comparisons = self.game.family, self.game.comparisons
        means, variances, threshold = self._read_instance()
        weights = [weight / variance for weight, variance in zip(self.p, variances)]
        D, assumptions = [], [SignCondition(variance, ">") for variance in variances]
        for i, j in zip(comparisons.first, comparisons.second):
            arms = [i] if j == THRESHOLD_INDEX else [i, j]
            pooled = sum(weights[k] * means[k] for k in arms) / sum(weights[k] for k in arms)
            target = threshold if j == THRESHOLD_INDEX else pooled
            cost = sum(
                weights[k] * family.build_divergence_expression(means[k], target, _factor_log)
                for k in arms
            )
            D.append(collect_logs(cost))
            margin = means[i] - (threshold if j == THRESHOLD_INDEX else means[j])
            assumptions.append(SignCondition(self.problem.get_sign(margin) * margin, ">"))
        for mean in means:
            if mean.free_symbols and family.name != "gaussian":
                limits = sympy.And.make_args(family.is_valid_mean(mean))
                assumptions += [SignCondition(limit.gts - limit.lts, ">") for limit in limits]
        return ExactModel(self.p, D, assumptions)

    def enclose_value(self, p: Array, mu: Array) -> tuple[float, float]:
        """Bound F* from one divergence formula for each arm, without simplifying any D."""
        if not self.is_enclosure_affordable():
            return super().enclose_value(p, mu)
        means, variances, threshold = self._read_instance()
        pairs = list(zip(self.game.comparisons.first, self.game.comparisons.second))
        for i, j in pairs:  # Raises an error for a tie.
            self.problem.get_sign(means[i] - (threshold if j == THRESHOLD_INDEX else means[j]))
        target = sympy.Dummy("target")
        log = partial(sympy.log, evaluate=False)
        divergence = self.game.family.build_divergence_expression
        costs = [divergence(m, target, log) / v for m, v in zip(means, variances)]

        def enclose_scores(p: list[fmpq], mu: list[fmpq]) -> tuple[list[arb], list[arb]]:
            constants, D, g = BallEvaluator(), [], [arb(0)] * len(p)
            weights = [weight / constants[v] for weight, v in zip(p, variances)]
            for (i, j), scenario_weight in zip(pairs, mu):
                if j == THRESHOLD_INDEX:
                    arms, location = [i], constants[threshold]
                else:
                    arms, total = [i, j], weights[i] + weights[j]
                    location = sum(weights[k] * constants[means[k]] for k in arms) / total
                point = BallEvaluator({target: location})
                D.append(sum(p[k] * point[costs[k]] for k in arms))
                for k in arms:  # The target minimises the cost, so its movement adds nothing to g.
                    g[k] += scenario_weight * point[costs[k]]
            return D, g

        return compute_value_bounds(enclose_scores, p, mu)

    def get_max_arms(self) -> int:
        """Return a higher limit for a threshold game, which needs no elimination."""
        return 1000 if self.game.comparisons.task == "threshold" else super().get_max_arms()

    def solve_directly(self, p: Array, mu: Array) -> DirectSolution | None:
        """Return the equilibrium of a threshold game without symbolic parameters.

        Scenario i has Dᵢ = dᵢpᵢ with dᵢ > 0, so F* = 1/Σ(1/dᵢ), and only pᵢ = μᵢ = F*/dᵢ is
        optimal.
        """
        if self.game.comparisons.task != "threshold" or self.problem.given_values:
            return None
        means, variances, threshold = self._read_instance()
        for mean in means:
            self.problem.get_sign(mean - threshold)  # Raises an error for a tie.
        divergence = self.game.family.build_divergence_expression
        costs = [divergence(m, threshold, sympy.log) / v for m, v in zip(means, variances)]
        total = sympy.Add(*(1 / cost for cost in costs))
        value = 1 / total
        if total.is_Rational:
            is_short = max(total.p, total.q).bit_length() <= MAX_EXPANDED_BITS
        else:
            is_short = len(sympy.Add.make_args(total)) <= MAX_EXPANDED_TERMS
        weights = [(value if is_short else self.problem.create_unknown("F")) / d for d in costs]
        if len(set(costs)) <= 2 and is_short:
            value, weights = simplify_expression(value), list(map(simplify_expression, weights))
        fields = {"value": value, "p": weights, "mu": weights, "unique": True}
        fields["D_at_optimum"] = fields["gradient_at_optimum"] = [value] * len(p)
        D, g = ([cost * weight for cost, weight in zip(costs, side)] for side in (self.p, self.mu))
        arms = tuple(range(len(p)))
        return DirectSolution(fields, Face(arms, arms, ()), D, g)

    def _read_instance(self) -> tuple[list[sympy.Expr], list[sympy.Expr], sympy.Expr]:
        read = self.problem.read_vector
        return read("means"), read("variances", self.game.n_arms, 1), read("threshold", 1, 0)[0]


def _factor_log(argument: sympy.Expr) -> sympy.Expr:
    return sympy.log(sympy.factor(argument))


FORMS = UnstructuredForms
