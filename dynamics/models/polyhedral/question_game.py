"""The statements of a problem whose `means` or `theta` is a placeholder, which may break them."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from dynamics._jit import Struct
from dynamics.errors import ProblemError
from dynamics.games.building import reject_answer
from dynamics.games.game import CertifiedAnswer, Game
from dynamics.inputs import validate_integer
from dynamics.models.polyhedral.posterior import PolyhedralBanditModel
from dynamics.models.polyhedral.statements.reading import read_problem


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class QuestionGame(Game):
    """A problem that has a bandit model, but no true instance and therefore no scores."""

    def create_state(self) -> Struct:
        """Raise ProblemError, since the scores depend on the true instance."""
        raise ProblemError("A problem without means or theta has no scores.")

    def create_bandit_model(self) -> PolyhedralBanditModel:
        """Return the rewards and the posterior."""
        return PolyhedralBanditModel(self)


def build_question_game(keys: Mapping[str, Any]) -> QuestionGame:
    """Validate `keys` in every respect that does not depend on the true instance."""
    reader = read_problem(keys)
    question, answer = reader.question, None
    if question.structure and not question.expand_structure().polyhedra:
        raise ProblemError("No instance satisfies structure.")
    if not (claims := question.answers.numbered):
        reject_answer(reader.problem.get("task", "ranking"), keys.get("answer"))
        question.find_correct_answers(reader.space.origin)  # This validates the task's keys.
    elif "answer" in keys:
        number = validate_integer("answer", reader.keys["answer"], 1, len(claims))
        answer = CertifiedAnswer(number, claims[number - 1].label, 1, True)
    # Lists and strings are kept as written, since they may hold expressions.
    written = {key: value for key, value in keys.items() if isinstance(value, (list, tuple, str))}
    return QuestionGame(
        name=f"{reader.model} bandit",
        problem=deepcopy({**reader.problem, **written, "labels": reader.labels}),
        n_arms=reader.space.arm_count,
        n_scenarios=1,
        labels=reader.labels,
        answer=answer,
    )
