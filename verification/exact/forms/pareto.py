"""Exact forms of Pareto-set identification, whose D is piecewise rational in p."""

from collections.abc import Sequence

import numpy as np
import sympy

from dynamics.errors import ProblemError
from dynamics.models.pareto.game import ParetoGame
from verification.exact.forms._contract import ExactForms, ExactModel
from verification.exact.primitives import Symbols

MAX_ENCLOSURE_SCENARIOS = 40


class ParetoForms(ExactForms):
    """D is a sum over the objectives of the cost of raising one arm above some others."""

    game: ParetoGame

    def build_model(self) -> ExactModel:
        """Return the piecewise formulas."""
        game, problem = self.game, self.problem
        if problem.given_values:
            raise ProblemError(
                "A Pareto set takes no symbolic parameters, "
                "since its scenarios change with the means."
            )
        means = problem.read_matrix("means")
        variances = problem.read_vector("variances", means.cols, 1)
        D = []
        for arm, constraints in zip(game.perturbed_arms, game.constraint_set_indices):
            rivals, objectives = game.constraints.get_set(constraints)
            costs = (
                _build_cost(arm, rivals[objectives == c], means[:, c], self.p) / variances[c]
                for c in np.unique(objectives)
            )
            D.append(sympy.Add(*costs))
        return ExactModel(self.p, D)

    def is_enclosure_affordable(self) -> bool:
        """Return whether there are few scenarios, since piecewise formulas are slow to build."""
        has_few_scenarios = self.game.n_scenarios <= MAX_ENCLOSURE_SCENARIOS
        return has_few_scenarios and super().is_enclosure_affordable()


def _build_cost(arm: int, rivals: Sequence[int], means: sympy.Matrix, p: Symbols) -> sympy.Expr:
    """Pool `arm` with the highest `rivals`, until their weighted mean exceeds the other rivals."""
    higher = [rival for rival in rivals if means[rival] > means[arm]]
    cases = []
    for count in range(1, len(higher) + 1):
        pool = [arm, *higher[:count]]
        pooled_mean = sum(p[i] * means[i] for i in pool) / sum(p[i] for i in pool)
        cost = sympy.factor(sum(p[i] * (means[i] - pooled_mean) ** 2 for i in pool) / 2)
        is_last = count == len(higher)
        condition = is_last or sum(p[i] * (means[i] - means[higher[count]]) for i in pool) >= 0
        cases.append((cost, condition))
    return sympy.Piecewise(*cases) if cases else sympy.S.Zero


FORMS = ParetoForms
