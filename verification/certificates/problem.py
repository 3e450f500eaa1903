"""Export the keys of a problem that define its game, in exact numbers and plain statements."""

from typing import Any

import numpy as np

from dynamics.games.game import Game
from dynamics.games.typed_numbers import read_rationals
from verification.certificates.checker.bandits import ExactBandit
from verification.certificates.rationals import format_number

NUMERIC_KEYS = (
    *("means", "arms", "theta", "targets", "normals", "offsets", "payoff"),
    *("variances", "costs", "threshold", "epsilon"),
)
INTEGER_KEYS = ("n_arms", "k", "control", "answer")
CERTIFIABLE_MODELS = (
    *("gaussian", "bernoulli", "poisson", "exponential"),
    *("linear", "logistic", "matrix", "formula"),
)


def export_problem(game: Game) -> dict[str, Any]:
    """Return the key "problem" of a certificate, or raise ValueError with the reason."""
    keys = game.problem
    if keys.get("model") not in CERTIFIABLE_MODELS or game.model_name is None:
        raise ValueError("D is defined by Python code, which the checker cannot rebuild")
    if not keys.get("known_variances", True):
        raise ValueError("with unknown variances the inner problem is not convex")
    problem = {key: keys[key] for key in ("model", "task") if key in keys}
    for key in filter(keys.__contains__, NUMERIC_KEYS + INTEGER_KEYS):
        if (values := read_rationals(keys, key)) is None:
            raise ValueError(f"{key} has an irrational number; replace it by a decimal")
        if key == "variances" and values.size == 1:
            shape = np.shape(keys.get("means", [0] * game.n_arms))
            values = np.full(
                shape[-1] if len(shape) > 1 and shape[0] > 1 else game.n_arms, values.item()
            )
        elif (
            key in ("means", "theta", "costs")
            and values.ndim == 2
            and _is_vector(keys, values.shape)
        ):
            values = values.ravel()
        convert = int if key in INTEGER_KEYS else format_number
        problem[key] = np.array(np.frompyfunc(convert, 1, 1)(values), dtype=object).tolist()
    texts = {key: list(keys[key]) for key in ("scenarios", "answers", "structure") if keys.get(key)}
    if texts and keys.get("parameters"):
        problem["parameters"] = {name: str(value) for name, value in keys["parameters"].items()}
    problem |= texts
    if texts and "scenarios" not in texts:
        try:
            ExactBandit(problem)
        except (ValueError, KeyError):
            problem |= _expand_short_forms(game)
    return problem


def _is_vector(keys: Any, shape: tuple[int, ...]) -> bool:
    """Return whether the builders read a table of `shape` as a vector."""
    return keys.get("task") != "pareto" and (
        shape[1] == 1 or (shape[0] == 1 and "answers" not in keys)
    )


def _expand_short_forms(game: Game) -> dict[str, list[str]]:
    """Return `answers` and `structure` with only linear expressions, min, max, and, or and not."""
    from dynamics.models.polyhedral.statements.logic import Relation
    from dynamics.models.polyhedral.statements.reading import read_question

    question = read_question(game.problem)
    space = question.space
    if not space.is_exact:
        raise ValueError("a statement has an irrational number; replace it by a decimal")

    def format_expression(expression: Any) -> str:
        parts = [f"{value}*{space.names[index]}" for index, value in expression.terms.items()]
        for extremum in expression.extrema:
            arguments = ", ".join(map(format_expression, extremum.arguments))
            parts.append(
                f"{extremum.factor}*{'max' if extremum.is_maximum else 'min'}({arguments})"
            )
        text = " + ".join(
            parts + [str(expression.constant)] * bool(expression.constant or not parts)
        )
        return f" {text}".replace(" 1*", " ").replace(" -1*", " -").replace("+ -", "- ").strip()

    def format_statement(statement: Any) -> str:
        if isinstance(statement, Relation):
            relation = "<" if statement.is_strict else "<="
            return f"{format_expression(statement.expression)} {relation} 0"
        word, neutral = (" and ", "0 <= 0") if statement.is_conjunction else (" or ", "0 < 0")
        return word.join(f"({format_statement(part)})" for part in statement.parts) or neutral

    texts = {"structure": [*map(format_statement, question.structure)]}
    if "answers" in game.problem:
        claims = question.answers.numbered or question.find_correct_answers(space.origin)
        texts["answers"] = [f"not ({format_statement(x.build_contradiction())})" for x in claims]
    return {key: value for key, value in texts.items() if value}
