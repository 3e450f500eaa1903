"""The builder of bandits whose alternatives are polyhedra, for `bandit` and `linear_bandit`."""

from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from dynamics.arrays import EPSILON, Array
from dynamics.errors import ProblemError
from dynamics.games.answers import Candidates, select_answer
from dynamics.games.building import finalize_game, reject_answer
from dynamics.games.game import CertifiedAnswer, Game
from dynamics.games.limits import MAX_SCALED_GAP, MIN_SCALED_GAP
from dynamics.models.polyhedral.game import create_polyhedral_game
from dynamics.models.polyhedral.records import RewardModel
from dynamics.models.polyhedral.statements.claims import AnswerClaim
from dynamics.models.polyhedral.statements.expansion import Conjunct, Expansion
from dynamics.models.polyhedral.statements.feasibility import (
    FeasibleSystem,
    OperationCounter,
    create_inequality,
)
from dynamics.models.polyhedral.statements.logic import compute_violation, evaluate_statement
from dynamics.models.polyhedral.statements.parser import shorten_label
from dynamics.models.polyhedral.statements.reading import ProblemReader
from dynamics.models.polyhedral.statements.space import format_number


def build_statement_game(
    model: str,
    *,
    means: ArrayLike | None = None,
    arms: ArrayLike | None = None,
    theta: ArrayLike | None = None,
    answers: Iterable[str] | None = None,
    answer_labels: Iterable[str] | None = None,
    structure: Iterable[str] | None = None,
    answer: int | None = None,
    task: str | None = None,
    k: int | None = None,
    threshold: float | None = None,
    epsilon: float | None = None,
    control: int | None = None,
    targets: ArrayLike | None = None,
    normals: ArrayLike | None = None,
    offsets: ArrayLike | None = None,
    variances: ArrayLike | None = None,
    costs: ArrayLike | None = None,
    labels: Iterable[str] | None = None,
    target_labels: Iterable[str] | None = None,
    scenario_labels: Iterable[str] | None = None,
    parameters: Mapping[str, float | str] | None = None,
    p0: ArrayLike | None = None,
    mu0: ArrayLike | None = None,
) -> Game:
    """Build the game of certifying an answer. The parameters are those of the public builders."""
    keys = {key: value for key, value in locals().items() if key not in ("p0", "mu0")}
    instance = _TrueInstance(ProblemReader(keys))
    if not instance.question.answers.numbered:
        reject_answer(instance.reader.problem.get("task", "ranking"), answer)
        return finalize_game(instance.build_game(instance.correct[0]), p0, mu0)
    claims = instance.question.answers.numbered
    is_correct = np.zeros(len(claims), dtype=bool)
    for claim in instance.correct:
        is_correct[claim.key] = instance.has_margin(claim)
    if not is_correct.any():
        instance.raise_boundary_error(instance.correct[0])
    candidates = Candidates(
        is_correct=is_correct,
        get_label=lambda index: claims[index].label,
        explain_incorrect=lambda index: (
            f"the truth lies on the boundary of {claims[index].label!r}"
            if claims[index] in instance.correct
            else f"{claims[index].label!r} is not a correct answer for the truth"
        ),
        build_game=lambda index: instance.build_game(claims[index]),
        compute_bounds=instance.compute_bounds,
        preference=np.array([instance.margins.get(claim.key, 0.0) for claim in claims]),
    )
    certified = select_answer(candidates, answer)
    return finalize_game(instance.build_game(claims[certified.number - 1], certified), p0, mu0)


class _TrueInstance:
    """The checks that relate the truth to a question, and the game of each correct answer."""

    def __init__(self, reader: ProblemReader) -> None:
        self.reader, self.question, self.space = reader, reader.question, reader.space
        self.truth = self.space.origin.ravel()
        self.values = self.space.compute_values(self.space.origin)
        for index, statement in enumerate(self.question.structure):
            if not evaluate_statement(statement, self.values):
                text = shorten_label(reader.problem["structure"][index])
                excess = compute_violation(statement, self.values)
                amount = f"by {format_number(excess)}" if excess else "because it is strict"
                raise ProblemError(
                    f"The truth breaks structure, entry {index + 1}: {text!r} fails {amount}."
                )
        self.correct = self.question.answers.find_correct(self.values)
        if not self.correct:
            if "answers" not in reader.keys:
                raise ProblemError("The truth lies in one of the half-spaces.")
            contradictions = (c.build_contradiction() for c in self.question.answers.numbered)
            margins = [compute_violation(statement, self.values) for statement in contradictions]
            boundary = (
                f": it lies on the boundary of answer {margins.index(0) + 1}"
                if 0 in margins
                else ""
            )
            raise ProblemError(f"The truth satisfies no entry of answers{boundary}.")
        self.margins: dict[tuple[int, ...], float] = {}
        self.clear_margin = EPSILON**0.5 * float(max(map(abs, self.values)))
        self.expand_alternative = cache(self.question.expand_alternative)

    def has_margin(self, claim: AnswerClaim) -> bool:
        """Return whether the truth is outside the closure of the alternative to `claim`."""
        if len(self.correct) > 1:  # This avoids the expansion of most answers.
            margin = self._compute_margin(claim)
            self.margins[claim.key] = float(min(margin, MAX_SCALED_GAP))
            if margin > self.clear_margin:
                return True
        return self._find_touching(self.expand_alternative(claim)) is None

    def _compute_margin(self, claim: AnswerClaim) -> Fraction | float:
        if "epsilon" not in self.reader.keys:
            return compute_violation(claim.build_contradiction(), self.values)
        means = [float(self.values[variable]) for variable in self.space.item_variables]
        return means[claim.key[0]] - max(means) + float(self.reader.keys["epsilon"])

    def compute_bounds(self) -> Array:
        """Return 0 for each answer that is known to be no better than another, else infinity.

        Among independent ε-good arms with the same cost and variance, the highest mean is the
        best: exchanging the weights of the two arms lowers no D.
        """
        reader, bounds = self.reader, np.full(len(self.question.answers.numbered), np.inf)
        if "epsilon" in reader.keys and self.space.features is None and not self.question.structure:
            seen = set()
            for arm in np.argsort(-self.truth, kind="stable"):
                if (noise := (reader.costs[arm], reader.variances[arm, 0])) in seen:
                    bounds[arm] = 0.0
                seen.add(noise)
        return bounds

    def _find_touching(self, expansion: Expansion) -> Conjunct | None:
        """Return a polyhedron whose closure contains the truth, to within its rounding."""
        truth = self.truth.astype(float).tolist()

        @cache
        def is_separating(terms: tuple[tuple[int, int], ...], bound: int) -> bool:
            scale = max(abs(value) for _, value in terms)
            if abs(bound) > int(MAX_SCALED_GAP) * scale:
                raise ProblemError(f"A bound in the statements is beyond {MAX_SCALED_GAP:g}.")
            parts = [value / scale * truth[variable] for variable, value in terms] + [
                -bound / scale
            ]
            return sum(parts) > max(MIN_SCALED_GAP, EPSILON * sum(map(abs, parts)))

        return next(
            (
                polyhedron
                for polyhedron in expansion.polyhedra
                if not any(is_separating(*row[:2]) for row in polyhedron.inequalities)
            ),
            None,
        )

    def raise_boundary_error(self, claim: AnswerClaim) -> None:
        """Raise if the truth is on the boundary of `claim`."""
        if touching := self._find_touching(self.expand_alternative(claim)):
            raise ProblemError(
                f"The truth lies on the boundary of the answer {claim.label!r}, where "
                f"{self.question.format_label(touching)!r} begins, so no number of samples can "
                "certify it."
            )

    def build_game(self, claim: AnswerClaim, answer: CertifiedAnswer | None = None) -> Game:
        """Build the game of certifying `claim`."""
        expansion, reader, space = self.expand_alternative(claim), self.reader, self.space
        if not expansion.polyhedra:
            subject = "that satisfies structure " * bool(self.question.structure)
            raise ProblemError(
                f"No instance {subject}can contradict the answer {claim.label!r}, "
                "so nothing needs sampling."
            )
        self.raise_boundary_error(claim)
        arms = None if space.features is None else space.features[: space.arm_count]
        if arms is not None:
            self._validate_identifiability(arms, expansion)
        family, polyhedra = self.question.create_polyhedra(expansion)
        truth = 1 / self.truth if family == "exponential" else self.truth
        rewards = RewardModel(family, truth, reader.variances, reader.costs, arms, reader.is_exact)
        if family == "exponential-means":
            rewards = rewards._replace(family="exponential", is_in_means=True)
        return create_polyhedral_game(
            rewards,
            polyhedra._replace(is_exact=polyhedra.is_exact and reader.is_exact),
            problem=reader.problem,
            name=f"{space.model} bandit",
            labels=reader.labels,
            answer=answer,
        )

    def _validate_identifiability(self, arms: Array, expansion: Expansion) -> None:
        """Raise if a scenario contains a θ that gives every arm its true mean."""
        features = arms.astype(float)
        scales = np.abs(features).max(axis=0)
        if scales.all() and np.linalg.matrix_rank(features / scales) == len(self.truth):
            return
        rows = [
            create_inequality(dict(enumerate(arm)), arm @ self.truth) for arm in arms if any(arm)
        ]
        rows += [row.reverse_direction(is_strict=False) for row in rows]
        rows += [row._replace(is_strict=False) for row in expansion.shared]
        origin: list[Fraction] = self.truth.tolist()
        system = FeasibleSystem(origin, [0] * len(origin), OperationCounter()).add_inequalities(
            rows
        )
        for polyhedron in expansion.polyhedra:
            closure = [row._replace(is_strict=False) for row in polyhedron.inequalities]
            if system and system.add_inequalities(closure):
                raise ProblemError(
                    f"No allocation can rule out {self.question.format_label(polyhedron)!r}: "
                    "it depends on a direction of theta outside the span of the arms."
                )
