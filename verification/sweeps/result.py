"""The result of a parameter sweep."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

import numpy as np

from dynamics.arrays import Array
from dynamics.games.game import Game
from dynamics.results import FrameData, Result, format_vector, split_columns
from dynamics.saved_format import register_saved_type
from verification.verdicts import Verdict, get_worst_verdict

MAX_DISPLAYED_ROWS = 50


@register_saved_type("support-change", "before after entering leaving")
class SupportChange(NamedTuple):
    """A change in the set of sampled arms between two neighbouring grid points.

    Attributes
    ----------
    before, after : dict of str to float
        The parameter values at the two points.
    entering, leaving : list of int
        The indices, from 0, of the arms that start and stop being sampled.
    """

    before: dict[str, float]
    after: dict[str, float]
    entering: list[int]
    leaving: list[int]


@register_saved_type(
    "sweep", "game names grid value p support conditional verdicts reasons errors answers seed"
)
@dataclass(repr=False, eq=False)
class Sweep(Result):
    """The equilibria and verdicts over a parameter grid, as returned by `sweep`.

    Below, G is the shape of the grid, with one axis for each parameter, and K is the number of
    arms.

    Attributes
    ----------
    game : Game
        The game whose parameters were varied.
    names : list of str
        The varied parameters.
    grid : list of ndarray
        The values of each parameter.
    value : ndarray, shape G
        The game's value F*, or the best value found where `conditional` is true. It is NaN where
        the game is undefined or was not solved.
    p : ndarray, shape (*G, K)
        The allocation that attains `value`.
    support : ndarray of bool, shape (*G, K)
        Whether `p` samples each arm.
    conditional : ndarray of bool, shape G
        Whether concavity of the scores is unproved, so that F* may exceed `value`.
    verdicts : ndarray of str, shape G
        The verdict of `check`, or "" where it was not run or the game is undefined.
    reasons : ndarray of str, shape G
        The checks that made a verdict refuted or inconclusive, or "".
    errors : ndarray of str, shape G
        Why a point has no value, an inexact value or no verdict, or "".
    answers : ndarray of int, shape G, or None
        The certified answer, numbered from 1, or 0 at a point without one. None if no point has
        one.
    seed : int
        The seed of `check`.

    Examples
    --------
    >>> import fwsp
    >>> result = fwsp.sweep(fwsp.load("three-arm-c"), {"c": [0.5, 3]}, checks=False)
    >>> result.support.tolist()
    [[True, True, False], [False, True, True]]
    """

    exported = (
        *("names", "grid", "value", "p", "support", "support_changes"),
        *("conditional", "verdicts", "verdict", "reasons", "errors", "answers", "seed"),
    )

    game: Game
    names: list[str]
    grid: list[Array]
    value: Array
    p: Array
    support: Array
    conditional: Array
    verdicts: Array
    reasons: Array
    errors: Array
    answers: Array | None = None
    _: KW_ONLY
    seed: int = 0

    @property
    def verdict(self) -> Verdict | None:
        """The worst verdict on the grid, or None if no point was checked."""
        verdicts = [verdict for verdict in self.verdicts.ravel().tolist() if verdict]
        return get_worst_verdict(verdicts) if verdicts else None

    @property
    def is_conditional(self) -> bool:
        """Whether some value is only the best found, because concavity is not proved there."""
        return bool((self.conditional & np.isfinite(self.value)).any())

    def get_parameters(self, index: tuple[int, ...]) -> dict[str, float]:
        """Return the parameter values at a grid point.

        Parameters
        ----------
        index : tuple of int
            The index of the point along each axis.

        Returns
        -------
        dict of str to float
            The value of each varied parameter.
        """
        return {name: float(axis[i]) for name, axis, i in zip(self.names, self.grid, index)}

    @property
    def support_changes(self) -> list[SupportChange]:
        """The changes of `support` between neighbouring solved points, along each axis."""
        changes = []
        for before, after in _iterate_neighbours(np.isfinite(self.value)):
            old, new = self.support[before], self.support[after]
            if (old != new).any():
                arms = (np.flatnonzero(mask).tolist() for mask in (new & ~old, old & ~new))
                changes.append(
                    SupportChange(self.get_parameters(before), self.get_parameters(after), *arms)
                )
        return changes

    def _build_frame_data(self) -> FrameData:
        """Return one row for each grid point."""
        columns = {
            "value": self.value.ravel(),
            "conditional": self.conditional.ravel(),
            "verdict": self.verdicts.ravel(),
            "reason": self.reasons.ravel(),
            "error": self.errors.ravel(),
            **({} if self.answers is None else {"answer": self.answers.ravel()}),
            **split_columns("p", self.p.reshape(self.value.size, -1)),
        }
        parameters = {
            f"{name} (parameter)" if name in columns else name: axis.ravel()
            for name, axis in zip(self.names, np.meshgrid(*self.grid, indexing="ij"))
        }
        return parameters | columns

    def summary(self) -> str:
        """Format the sweep as a table of at most 50 points, followed by the changes of support.

        Returns
        -------
        str
            The text that `repr` and the command line show.
        """
        indices = list(np.ndindex(self.value.shape))
        stride = -(-len(indices) // MAX_DISPLAYED_ROWS)
        lines = [f"{self.game.name} at {len(indices):,} values of {' and '.join(self.names)}"]
        lines[0] += f", of which one in {stride:,} is shown" if stride > 1 else ""
        value_heading, p_heading = ("best found", "p") if self.is_conditional else ("F*", "p*")
        headings = [*self.names, value_heading, "verdict"]
        headings += [] if self.answers is None else ["answer"]
        lines.append("".join(f"{heading:<12} " for heading in headings) + p_heading)
        lines += map(self._format_row, indices[::stride])
        if self.verdict:
            counts = Counter(verdict or "undefined" for verdict in self.verdicts.ravel().tolist())
            lines.append(f"Verdicts: {', '.join(f'{name} at {n}' for name, n in counts.items())}.")
        if self.is_conditional:
            lines.append(
                "Where concavity is not proved, the game's value may exceed the best value found."
            )
        changes = [self._describe_change(change) for change in self.support_changes]
        unchanged = f"The support of {p_heading} does not change."
        return "\n".join(lines + (_truncate_lines(changes, 10) or [unchanged]))

    def _format_row(self, index: tuple[int, ...]) -> str:
        row = "".join(f"{value:<12.6g} " for value in self.get_parameters(index).values())
        is_solved = np.isfinite(self.value[index])
        value = f"{self.value[index]:.6g}" if is_solved else "-"
        row += f"{value:<12} {self.verdicts[index] or '-':<12} "
        if self.answers is not None:
            row += f"{self.answers[index] or '-':<12} "
        if is_solved:
            row += format_vector(self.p[index] * self.support[index], digits=4, max_entries=6) + " "
        if self.reasons[index]:
            row += f"[{self.reasons[index]}] "
        return f"{row}{self.errors[index]}".rstrip()

    def _describe_change(self, change: SupportChange) -> str:
        before, after = (
            ", ".join(f"{name} = {value:g}" for name, value in point.items())
            for point in change[:2]
        )
        events = [f"{self.game.get_arm_label(arm)} enters" for arm in change.entering]
        events += [f"{self.game.get_arm_label(arm)} leaves" for arm in change.leaving]
        description = ", ".join(_truncate_lines(events, 6))
        return f"The support changes from {before} to {after}: {description}."


def _iterate_neighbours(is_solved: Array) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """Yield the pairs of consecutive solved points along each axis, skipping unsolved ones."""
    for axis in range(is_solved.ndim):
        previous: dict[tuple[int, ...], tuple[int, ...]] = {}
        for index in map(tuple, np.argwhere(is_solved).tolist()):
            line = index[:axis] + index[axis + 1 :]
            if line in previous:
                yield previous[line], index
            previous[line] = index


def _truncate_lines(lines: list[str], limit: int) -> list[str]:
    return lines if len(lines) <= limit else [*lines[:limit], f"... {len(lines) - limit} more"]
