"""Declaration of claims, and the types of their results.

A claim is a decorated function in one of the modules in `paper_repro.reproduction.GROUPS`::

    @claim("three-arm-value", "FWSP, case study", "The game's value is 2/9.", claimed="2/9")
    def _evaluate_three_arm_value(settings: ClaimSettings) -> Evaluation:
        value = solve(load_three_arm()).value
        return Evaluation.from_numerical(abs(value - 2 / 9) < 1e-12, f"{value:.12f}")
"""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from dynamics.errors import BudgetError
from dynamics.results import Result
from dynamics.saved_format import register_saved_type
from verification.verdicts import Verdict

Kind = Literal["claim", "erratum", "clarification", "comparison"]


class KindLabels(NamedTuple):
    """The labels with which one kind of claim is displayed."""

    plural: str
    claimed_heading: str
    verdict_subject: str = ""
    """What the verdict refers to, if not the papers' text."""


KINDS = {
    "claim": KindLabels("Claims", "Claimed"),
    "erratum": KindLabels("Errata", "As written", "our reading"),
    "clarification": KindLabels("Clarifications", "As written", "our reading"),
    "comparison": KindLabels("Comparisons", "Reported", "agreement"),
}

DIFFERENCES = "Differences from the published numbers"
"""The label of a fact which says that the source's numbers were not all reproduced."""

Size = TypeVar("Size")
_SUPERSCRIPTS = str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹")
_SUBSCRIPTS = str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")


class ClaimSettings(NamedTuple):
    """The seed of a reproduction, and whether it runs at publication size."""

    seed: int = 0
    full: bool = False

    def select_size(self, quick: Size, full: Size) -> Size:
        """Return `full` at publication size, and `quick` otherwise."""
        return full if self.full else quick


@register_saved_type("figure", "plot arguments subject")
class PlotCall(NamedTuple):
    """A call of ``figures.<plot>(*arguments)``, stored as data so that it can be saved."""

    plot: str
    arguments: tuple[Any, ...]
    subject: str = ""
    """The name of the game, prepended to the caption."""


@dataclass
class Evaluation:
    """The verdict and the evidence that the function of a claim returns.

    The ``from_*`` constructors take a condition instead of the verdict, then the other fields.
    """

    verdict: Verdict
    computed: str
    """The computed counterpart of the claimed value, on one line."""
    detail: str = ""
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Further evidence, by label: text, numbers or lists of numbers."""
    figures: Mapping[str, PlotCall] = field(default_factory=dict)
    """The figures by file stem, which must be unique among all claims."""
    latex: Sequence[str] = ()

    @classmethod
    def from_exact(cls, is_true: object, *args: Any, **kwargs: Any) -> "Evaluation":
        """Give "proved" or "refuted", for a statement decided in exact arithmetic."""
        return cls("proved" if is_true else "refuted", *args, **kwargs)

    @classmethod
    def from_numerical(cls, is_true: object, *args: Any, **kwargs: Any) -> "Evaluation":
        """Give "holds" or "refuted", for a finite statement tested in floating point."""
        return cls("holds" if is_true else "refuted", *args, **kwargs)

    @classmethod
    def from_limit(cls, is_true: object, *args: Any, **kwargs: Any) -> "Evaluation":
        """Give "holds" or "inconclusive", for a limit, which no finite run can refute."""
        return cls("holds" if is_true else "inconclusive", *args, **kwargs)


@register_saved_type(
    "outcome", "name kind place statement claimed verdict computed detail facts figures latex"
)
@dataclass(repr=False, eq=False)
class Outcome(Result):
    """A claim with its verdict and evidence.

    Attributes
    ----------
    name : str
        The name of the claim.
    kind : {"claim", "erratum", "clarification", "comparison"}
        The kind of statement.
    place : str
        The citation of the statement in its source.
    statement : str
        A paraphrase of the statement.
    claimed, computed : str
        The value in the source, and the value computed here.
    verdict : {"proved", "holds", "inconclusive", "refuted"}
        The verdict.
    detail : str
        The method of the test.
    facts : mapping of str to object
        Further evidence, by label.
    figures : mapping of str to PlotCall
        The figures, by file stem.
    latex : sequence of str
        Formulas for the page.

    Examples
    --------
    >>> from paper_repro import reproduce
    >>> result = reproduce(["three-arm-optimum"])
    >>> result["three-arm-optimum"].claimed
    'p* = (0, 2/3, 1/3)'
    """

    internal_members = ("get_summary_columns",)
    exported = (
        *("name", "kind", "verdict", "place", "statement"),
        *("claimed", "computed", "detail", "facts"),
    )

    name: str
    kind: Kind
    place: str
    statement: str
    claimed: str
    verdict: Verdict
    computed: str
    detail: str
    facts: Mapping[str, Any]
    figures: Mapping[str, PlotCall]
    latex: Sequence[str]

    def get_summary_columns(self) -> dict[str, str]:
        """Return the citation, the claimed value and the computed value, by heading."""
        heading = KINDS[self.kind].claimed_heading
        return {"Where": self.place, heading: self.claimed, "Computed": self.computed}

    def summary(self) -> str:
        """Return the verdict, the claimed value and the computed value as text."""
        kind = "" if self.kind == "claim" else f"{self.kind}, {KINDS[self.kind].verdict_subject} "
        _, *values = (
            f"  {label.lower():<11}{text}" for label, text in self.get_summary_columns().items()
        )
        return "\n".join([f"{self.name}: {kind}{self.verdict} ({self.place})", *values])


class Claim(NamedTuple):
    """A declared claim and the function that evaluates it."""

    name: str
    kind: Kind
    place: str
    statement: str
    claimed: str
    evaluate: Callable[[ClaimSettings], Evaluation]

    def __call__(self, settings: ClaimSettings) -> Outcome:
        """Evaluate the claim. An exhausted work budget gives the verdict "inconclusive"."""
        try:
            evaluation = self.evaluate(settings)
        except BudgetError as error:
            evaluation = Evaluation("inconclusive", "the work budget was exhausted", str(error))
        declaration = self.name, self.kind, self.place, self.statement, self.claimed
        return Outcome(*declaration, **vars(evaluation))


def claim(
    name: str, citation: str, statement: str, *, claimed: str, kind: Kind = "claim"
) -> Callable[[Callable[[ClaimSettings], Evaluation]], Claim]:
    """Return a decorator that declares a claim.

    `citation` locates it in its source, `statement` paraphrases it, and `claimed` is the source's
    value.
    """
    return lambda evaluate: Claim(name, kind, citation, statement, claimed, evaluate)


def format_expression(expression: object) -> str:
    """Format sympy expressions as text: ``2*p1**2 - sqrt(2)`` becomes "2p₁² − √2"."""
    text = re.sub(r"sqrt\((\d+)\)", r"√\1", str(expression))
    text = re.sub(r"\*\*(\d+)", lambda power: power[1].translate(_SUPERSCRIPTS), text)
    text = re.sub(r"\bp\d+", lambda weight: weight[0].translate(_SUBSCRIPTS), text)
    return text.replace("**", "^").replace("*", "").replace("-", "−")
