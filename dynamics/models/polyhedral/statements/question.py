"""A question about a bandit: its possible answers, and the alternative to each.

Nothing here depends on the true instance, so a learner can ask about any estimate.
"""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from dynamics.arrays import Array
from dynamics.models.polyhedral.records import Polyhedra
from dynamics.models.polyhedral.statements.claims import AnswerClaim, AnswerSet
from dynamics.models.polyhedral.statements.expansion import (
    Conjunct,
    Expansion,
    StatementLinearizer,
    expand_statement,
)
from dynamics.models.polyhedral.statements.logic import Statement, require_all
from dynamics.models.polyhedral.statements.space import InstanceSpace

MAX_LABEL_PARTS = 4


@dataclass(frozen=True, eq=False)
class Question:
    """The instances, what is known of them, and what is to be identified."""

    space: InstanceSpace
    structure: list[Statement]
    answers: AnswerSet

    def find_correct_answers(self, instance: Array) -> list[AnswerClaim]:
        """Return the answers that hold at the means or θ `instance`, ignoring `structure`.

        A built-in task raises `ProblemError` at a tie.
        """
        return self.answers.find_correct(self.space.compute_values(instance))

    def expand_alternative(self, claim: AnswerClaim) -> Expansion:
        """Return the instances that contradict `claim`, in the means or θ, with strictness."""
        return expand_statement(self.space, self._linear_structure, claim.build_contradiction())

    def expand_structure(self) -> Expansion:
        """Return the instances that satisfy `structure`, in the form of `expand_alternative`."""
        return expand_statement(self.space, self._linear_structure, require_all([]))

    def create_polyhedra(self, expansion: Expansion) -> tuple[str, Polyhedra]:
        """Return the `RewardModel.family`, and the closed polyhedra in its coordinates.

        "exponential" is in the rates, and "exponential-means" stands for `is_in_means`.
        """
        scenarios = [polyhedron.inequalities for polyhedron in expansion.polyhedra]
        distinct = list(
            dict.fromkeys(row for rows in (expansion.shared, *scenarios) for row in rows)
        )
        family, converted = self.space.create_rows(distinct)
        rows = dict(zip(distinct, converted))
        return family, Polyhedra(
            [rows[inequality] for inequality in expansion.shared],
            [[rows[inequality] for inequality in scenario] for scenario in scenarios],
            _number_duplicates([self.format_label(part) for part in expansion.polyhedra]),
            self.space.is_exact,
        )

    def format_label(self, polyhedron: Conjunct) -> str:
        """Return the label of a scenario."""
        parts = polyhedron.descriptions
        if len(parts) > MAX_LABEL_PARTS:
            parts = (*parts[: MAX_LABEL_PARTS - 2], "…", parts[-1])
        texts = (p if isinstance(p, str) else self.space.format_relation(p) for p in parts)
        return " and ".join(dict.fromkeys(texts)) or "any instance"

    @cached_property
    def _linear_structure(self) -> Conjunct:
        return StatementLinearizer(self.space).linearize_statement(require_all(self.structure))


def _number_duplicates(labels: list[str]) -> list[str]:
    totals, seen = Counter(labels), Counter[str]()
    numbered = []
    for label in labels:
        seen[label] += 1
        numbered.append(f"{label} (case {seen[label]})" if totals[label] > 1 else label)
    return numbered
