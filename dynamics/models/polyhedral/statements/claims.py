"""The possible answers to a question. Each is defined by the statement that contradicts it."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from itertools import pairwise
from typing import NamedTuple

from dynamics.models.polyhedral.statements.logic import (
    PiecewiseLinear,
    Statement,
    Values,
    add_expressions,
    create_constant,
    evaluate_expression,
    evaluate_statement,
    require_any,
    require_order,
)
from dynamics.models.polyhedral.statements.space import format_number


class AnswerClaim(NamedTuple):
    """One possible answer."""

    key: tuple[int, ...]
    """The index of a numbered answer, the indices of the arms that a task selects, or a ranking."""
    label: str
    build_contradiction: Callable[[], Statement]


class AnswerSet(NamedTuple):
    """The possible answers. `numbered` is empty if there are too many to list, as in top-k."""

    numbered: Sequence[AnswerClaim]
    find_correct: Callable[[Values], list[AnswerClaim]]
    relabel: "Callable[[Sequence[str]], AnswerSet] | None" = None
    """Returns the same answers with new labels, if the labels of scenarios contain them."""


def list_answers(contradictions: Sequence[Statement], labels: Sequence[str]) -> AnswerSet:
    """Return one answer for each of `contradictions`."""
    claims = [
        AnswerClaim((index,), label, partial(contradictions.__getitem__, index))
        for index, label in enumerate(labels)
    ]
    return AnswerSet(
        claims,
        lambda values: [
            claim
            for claim, contradiction in zip(claims, contradictions)
            if not evaluate_statement(contradiction, values)
        ],
    )


def concatenate_answers(sets: Sequence[AnswerSet], labels: Sequence[str]) -> AnswerSet:
    """Return the numbered answers of all `sets` in order, with new `labels`."""
    offsets: list[int] = []
    claims: list[AnswerClaim] = []
    for answers in sets:
        offsets.append(len(claims))
        own_labels = labels[len(claims) : len(claims) + len(answers.numbered)]
        claims += (answers.relabel(own_labels) if answers.relabel else answers).numbered
    claims = [claim._replace(key=(k,), label=labels[k]) for k, claim in enumerate(claims)]
    return AnswerSet(
        claims,
        lambda values: [
            claims[offset + claim.key[0]]
            for offset, answers in zip(offsets, sets)
            for claim in answers.find_correct(values)
        ],
    )


def list_largest(
    items: Sequence[PiecewiseLinear], labels: Sequence[str], epsilon: Fraction = Fraction(0)
) -> AnswerSet:
    """Return the answers "no item exceeds item i by more than `epsilon`"."""
    margin = f" by {format_number(epsilon)}" if epsilon else ""

    def build_contradiction(index: int) -> Statement:
        limit = add_expressions(items[index], create_constant(epsilon))
        return require_any(
            require_order(limit, item, True, f"{labels[k]} beats {labels[index]}{margin}")
            for k, item in enumerate(items)
            if k != index
        )

    def find_correct(values: Values) -> list[AnswerClaim]:
        scores = [evaluate_expression(item, values) for item in items]
        cutoff = max(scores) - epsilon
        return [claim for claim, score in zip(claims, scores) if score >= cutoff]

    claims = [
        AnswerClaim((index,), label, partial(build_contradiction, index))
        for index, label in enumerate(labels)
    ]
    return AnswerSet(claims, find_correct, partial(list_largest, items, epsilon=epsilon))


def list_rankings(items: Sequence[PiecewiseLinear], labels: Sequence[str]) -> AnswerSet:
    """Return the answers that are the orders of all `items`, from the largest."""

    def find_correct(values: Values) -> list[AnswerClaim]:
        order = sorted(range(len(items)), key=lambda k: -evaluate_expression(items[k], values))
        swaps = (
            require_order(items[i], items[j], True, f"{labels[j]} beats {labels[i]}")
            for i, j in pairwise(order)
        )
        label = " > ".join(labels[k] for k in order)
        return [AnswerClaim(tuple(order), label, partial(require_any, tuple(swaps)))]

    return AnswerSet((), find_correct)
