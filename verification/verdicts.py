"""The four verdicts, and the outcome of one check."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from dynamics.results import Result
from dynamics.saved_format import register_saved_type

Verdict = Literal["refuted", "inconclusive", "holds", "proved"]
WORST_FIRST: tuple[Verdict, ...] = ("refuted", "inconclusive", "holds", "proved")


def get_worst_verdict(verdicts: Iterable[Verdict]) -> Verdict:
    """Return the verdict that comes first in `WORST_FIRST`."""
    return min(verdicts, key=WORST_FIRST.index)


@register_saved_type("check", "name verdict detail margin where witness evidence")
@dataclass(repr=False, eq=False)
class Check(Result):
    """The verdict on one hypothesis or conclusion, with its evidence.

    Attributes
    ----------
    name : str
        The statement that was checked, such as "concavity" or "lyapunov".
    verdict : {"proved", "holds", "inconclusive", "refuted"}
        "holds" means that a numerical search found no violation.
    detail : str
        What was measured, in words.
    margin : float or None
        The smallest slack of the inequality over the tested points. A violation is negative.
    where : dict or None
        The point that attains `margin`.
    witness : dict or None
        For a refutation, the allocation "p", with "mu", "time" or "direction" if relevant.
    evidence : dict
        The arrays and results from which the check's figure is drawn.

    Examples
    --------
    >>> import fwsp
    >>> concavity = fwsp.check(fwsp.load("three-arm"))["concavity"]
    >>> concavity.verdict, concavity.witness
    ('proved', None)
    """

    exported = ("name", "verdict", "detail", "margin", "where", "witness")

    name: str
    verdict: Verdict
    detail: str
    margin: float | None = None
    where: dict[str, Any] | None = None
    witness: dict[str, Any] | None = None
    evidence: dict[str, Any] = field(default_factory=dict)

    def summary(self) -> str:
        """Return the name, the verdict and the detail on one line."""
        return f"{self.name}: {self.verdict}. {self.detail}"
