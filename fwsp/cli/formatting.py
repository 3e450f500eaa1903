"""Formatting the text that commands print in addition to a result's summary."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dynamics.arrays import Array
    from dynamics.games.game import Game
    from dynamics.problems.tables import TableReport

# Equal to the number of vector entries that a summary displays.
MAX_DISPLAYED_ARMS = 12


def describe_result(result: Any, *extra_lines: str, p: "Array | None" = None) -> str:
    """Return the summary and the arm labels, or for many arms the largest weights of `p`."""
    from dynamics.games.answers import describe_answer

    game: Game = result.game
    lines = [result.summary(), *describe_answer(game), *extra_lines]
    if game.n_arms > MAX_DISPLAYED_ARMS and p is not None:
        lines.append(f"Most sampled: {format_largest_weights(p, game.get_arm_label, limit=8)}.")
    elif game.labels:
        suffix = ", ..." if game.n_arms > MAX_DISPLAYED_ARMS else ""
        lines.append(f"The arms, in order: {', '.join(game.labels[:MAX_DISPLAYED_ARMS])}{suffix}")
    return "\n".join(lines)


def describe_table(report: "TableReport") -> str:
    """Return one line with the shape, header and labels that were read from a table file."""
    shape = " × ".join(map(str, report.shape))
    parts = [
        f"{shape} numbers",
        f"header {_format_names(report.header)}" if report.header else "no header",
        f"labels {_format_names(report.labels)}" if report.labels else "no labels",
    ]
    if report.ignored_columns:
        parts.append(f"ignored columns {_format_names(report.ignored_columns)}")
    return f"Read {report.key} from {report.file}: {'; '.join(parts)}."


def _format_names(names: Sequence[str]) -> str:
    return ", ".join(
        [*map(repr, names[:MAX_DISPLAYED_ARMS]), *["..."] * (len(names) > MAX_DISPLAYED_ARMS)]
    )


def format_largest_weights(weights: "Array", get_label: Callable[[int], str], limit: int) -> str:
    """Return the labels and values of the `limit` largest positive weights."""
    order = (-weights).argsort(kind="stable")[: (weights > 0).sum()]
    names = [f"{get_label(index)} ({weights[index]:.3g})" for index in order[:limit]]
    suffix = [f"and {len(order) - limit:,} more"] if len(order) > limit else []
    return "; ".join(names + suffix)


def format_columns(rows: Sequence[Sequence[str]]) -> str:
    """Return `rows` as text with left-aligned columns."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
