"""The result of `solve`."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np

from dynamics.arrays import Array
from dynamics.equilibrium.adapter import create_solver_adapter
from dynamics.equilibrium.uniqueness import decide_uniqueness
from dynamics.errors import ProblemError
from dynamics.games.game import Game
from dynamics.inputs import validate_float
from dynamics.results import FrameData, Result, format_vector
from dynamics.saved_format import register_saved_type


@register_saved_type(
    "solution",
    "game p mu D lower upper scale tolerance unsampled information_balance gradient_mismatch "
    "concavity unique",
)
@dataclass(repr=False, eq=False)
class Solution(Result):
    """An equilibrium (p, μ), and the bracket lower ≤ F* ≤ upper that it certifies.

    Attributes
    ----------
    game : Game
        The game that was solved.
    p : ndarray, shape (n_arms,)
        The optimal allocation.
    mu : ndarray, shape (n_scenarios,)
        The skeptic's optimal strategy.
    D : ndarray, shape (n_scenarios,)
        D(p, x) for each scenario x.
    lower : float
        A lower bound on F*.
    upper : float
        An upper bound on F* if every D is concave. It is infinite if D exceeded a tangent plane.
    scale : float
        |F*|, or the magnitude of the payoffs if F* is 0 or below their rounding error.
    tolerance : float
        The largest `width` that counts as converged.
    unsampled : ndarray of int
        The arms that get no samples, indexed from 0.
    information_balance : bool
        Whether every D equals F*, to a relative 1e-7.
    gradient_mismatch : bool
        Whether `upper` is infinite although no values of D refute concavity.

    Examples
    --------
    >>> import fwsp
    >>> solution = fwsp.solve(fwsp.load("three-arm"))
    >>> solution.converged, solution.unsampled.tolist(), round(solution.T_star, 6)
    (True, [0], 4.5)
    """

    exported = (
        *("lower", "upper", "value", "width", "converged", "conditional", "p", "mu", "D"),
        *("T_star", "unsampled", "information_balance", "unique", "concavity"),
        *("tolerance", "span_dimension"),
    )

    game: Game
    p: Array
    mu: Array
    D: Array
    lower: float
    upper: float
    scale: float
    tolerance: float
    unsampled: Array
    information_balance: bool
    gradient_mismatch: bool = False

    @cached_property
    def concavity(self) -> Literal["proved", "unproved", "assumed", "refuted"]:
        """The status of concavity: "unproved" for a formula without a proof, "assumed" for code."""
        if math.isinf(self.upper) and not self.gradient_mismatch:
            return "refuted"
        proved = self.game.concave or create_solver_adapter(self.game).prove_concavity()
        if proved is None:
            return "assumed"
        return "proved" if proved else "unproved"

    @cached_property
    def unique(self) -> bool | None:
        """Whether p* is unique; None if that is not established either way."""
        if self.concavity != "proved" or not self.game.problem.get("model"):
            return None
        return decide_uniqueness(self.game, self.p, self.mu)

    @property
    def span_dimension(self) -> int | None:
        """The dimension of the span of a linear bandit's arms; None for other models."""
        return create_solver_adapter(self.game).get_span_dimension()

    @property
    def conditional(self) -> bool:
        """Whether `upper` depends on a concavity that is not known by construction."""
        return not self.game.concave

    @property
    def width(self) -> float:
        """The relative width of the bracket, (upper − lower)/scale."""
        return (self.upper - self.lower) / self.scale

    @property
    def converged(self) -> bool:
        """Whether `width` is within `tolerance`. Never for a formula of unproved concavity."""
        return self.width <= self.tolerance and self.concavity != "unproved"

    @property
    def value(self) -> float:
        """The value min D(p), which is F* to within the bracket if every D is concave."""
        return float(self.D.min())

    @property
    def T_star(self) -> float:
        """The characteristic time 1/F*, which is infinite unless F* is positive."""
        return 1 / self.value if self.lower > 0 else math.inf

    def samples(self, delta: float) -> float:
        """Compute the lower bound T*·kl(δ, 1 − δ) on the expected number of samples.

        It applies to every method whose error probability is at most δ, if every D is concave. If
        the task has several correct answers (`game.answer`), it holds only as δ → 0.

        Parameters
        ----------
        delta : float
            The error probability δ, strictly between 0 and 1.

        Returns
        -------
        float
            The bound, computed from `upper`. It is 0 if `delta` is at least 1/2.

        Raises
        ------
        ProblemError
            If `delta` is out of range.

        References
        ----------
        A. Garivier and E. Kaufmann, "Optimal best arm identification with fixed confidence",
        COLT 2016, Theorem 1.

        Examples
        --------
        >>> import fwsp
        >>> round(fwsp.solve(fwsp.bandit([1, 0])).samples(0.05), 2)
        21.2
        """
        delta = validate_float("delta", delta)
        if not 0 < delta < 1:
            raise ProblemError(f"delta must lie strictly between 0 and 1, not {delta:g}.")
        if delta >= 0.5:
            return 0.0
        divergence = (1 - 2 * delta) * (math.log1p(-delta) - math.log(delta))
        return divergence / self.upper if self.upper > 0 else math.inf

    def as_dict(self) -> dict[str, Any]:
        """Return the attributes that `--json` prints.

        `T_star` is None unless concavity is proved.
        """
        return super().as_dict() | ({} if self.concavity == "proved" else {"T_star": None})

    def _build_frame_data(self) -> FrameData:
        """Return one row for each arm."""
        sampled = np.isin(np.arange(len(self.p)), self.unsampled, invert=True)
        return {"arm": self.game.arm_labels, "p": self.p, "sampled": sampled}

    def summary(self) -> str:
        """Return the value, the strategies and any caveats as a few lines of text."""
        lines = [repr(self.game), *self._describe_value()]
        lines += [f"p  = {format_vector(self.p)}", f"mu = {format_vector(self.mu)}"]
        balance = "holds" if self.information_balance else "fails"
        suffix = "" if self.concavity == "proved" else " at this p"
        lines.append(
            f"Unsampled{suffix}: {self._format_unsampled()}. Information balance {balance}."
        )
        if self.unique is False:
            lines.append("The optimum is not unique: other allocations attain F* too.")
        return "\n".join(lines + self._list_caveats())

    def _describe_value(self) -> list[str]:
        bracket = f"[{self.lower!r}, {self.upper!r}]"
        if self.concavity != "proved":
            return [f"Best value found: {self.value + 0.0:.12g}. A higher value is not ruled out."]
        if not self.converged:
            times = f"[{1 / self.upper:.10g}, {1 / self.lower:.10g}]" if self.lower > 0 else ""
            return [f"F* is in {bracket}"] + [f"T* is in {times}"] * bool(times)
        lines = [f"F* = {self._format_significant(self.value)}, in {bracket}"]
        if self.lower > 0:
            lines.append(f"T* = {self._format_significant(self.T_star, max_digits=10)}")
        return lines

    def _format_significant(self, value: float, max_digits: int = 12) -> str:
        """Format F* or T* with no more digits than the bracket supports."""
        if self.lower <= 0 <= self.upper:
            return "0"
        relative_error = max((self.upper - self.lower) / abs(self.value), 10.0**-max_digits)
        return f"{value:.{max(1, int(-math.log10(relative_error)))}g}"

    def _format_unsampled(self, max_count: int = 8) -> str:
        names = (
            ", ".join(self.game.get_arm_label(arm) for arm in self.unsampled[:max_count]) or "none"
        )
        omitted_count = len(self.unsampled) - max_count
        return f"{names} and {omitted_count:,} more" if omitted_count > 0 else names

    def _list_caveats(self) -> list[str]:
        if self.concavity == "refuted":
            return ["D is not concave, so there is no upper bound, and p is only the best found."]
        if math.isinf(self.upper):
            return ["D's values contradict its gradient, so there is no upper bound."]
        caveats = create_solver_adapter(self.game).list_caveats()
        if self.concavity != "proved":
            caveats.append(
                "Concavity is not established, so the bracket is conditional: if every D is "
                f"concave, the game's value is in [{self.lower!r}, {self.upper!r}]."
            )
        elif self.conditional:
            caveats.append("The upper bound is conditional on concavity, which is proved here.")
        if self.width > self.tolerance:
            caveats.append(
                f"The bracket's relative width is {self.width:.1e}, above the tolerance "
                f"{self.tolerance:g}: rounding, an inexact gradient or a kink in D limits it."
            )
        return caveats
