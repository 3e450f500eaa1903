"""A table that compares learners in their last round, as text, CSV or LaTeX."""

import csv
import io
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from dynamics.escaping import escape_csv_cell, escape_latex
from dynamics.inputs import validate_choice
from dynamics.learning.study import Study, validate_studies
from dynamics.results import format_html, select_public_members

if TYPE_CHECKING:
    from pandas import DataFrame

Row = dict[str, Any]

# Each quantity's heading, and the format of its numbers.
_COLUMNS = {
    "allocation": ("Most pulled", ".2f"),
    "efficiency": ("Efficiency", ".3f"),
    "log_posterior_error": ("ln(post. error)", ".1f"),
    "exponent": ("Exponent", "#.3g"),
    "error_rate": ("Error rate", ".3f"),
    "stopping_time": ("Stopping time", ".0f"),
}
_TERMINAL_QUANTITIES = ("efficiency", "exponent", "error_rate", "stopping_time")
_COLUMN_SUFFIXES = ("", "_low", "_high")
_DISPLAYED_ARM_COUNT = 2


@dataclass(repr=False)
class ComparisonTable:
    """The result of `comparison_table`.

    Attributes
    ----------
    rows : list of dict
        One for each study. The keys that end in ``_low`` and ``_high`` bound a 95% confidence
        interval, and None marks a quantity that was not measured.
    has_instance_column : bool
        Whether the text and the LaTeX begin with the column "Instance", even for one problem.
    """

    internal_members = ("internal_members", "format_display_rows", "has_instance_column")

    rows: list[Row]
    has_instance_column: bool = False

    def csv(self) -> str:
        """Format the table as CSV.

        Returns
        -------
        str
            A header and one line for each study, with the allocation of every arm.

        Examples
        --------
        >>> import fwsp
        >>> study = fwsp.learn(fwsp.bandit([1, 0]), "uniform", rounds=100, replications=4, at=[10])
        >>> fwsp.comparison_table(study).csv()[:22]
        'learner,problem,rounds'
        """
        return format_csv(self.rows)

    def latex(self, quantities: Iterable[str] = tuple(_COLUMNS)) -> str:
        """Format the table for the LaTeX package booktabs, with each interval under its mean.

        Parameters
        ----------
        quantities : str or iterable of str, optional
            The columns, among "allocation", "efficiency", "log_posterior_error", "exponent",
            "error_rate" and "stopping_time". The default is all of them.

        Returns
        -------
        str
            A tabular environment.

        Raises
        ------
        ProblemError
            If a quantity is invalid.

        Examples
        --------
        >>> import fwsp
        >>> study = fwsp.learn(fwsp.bandit([1, 0]), "uniform", rounds=100, replications=4, at=[10])
        >>> "Learner & Efficiency" in fwsp.comparison_table(study).latex("efficiency")
        True
        """
        requested = [quantities] if isinstance(quantities, str) else quantities
        heading, *body = self._format_cells(
            [validate_choice("quantity", name, _COLUMNS) for name in requested], True
        )
        names = r"l@{\enspace}l" if self.has_instance_column else "l"
        centred_count = len(heading) - 1 - self.has_instance_column
        columns = rf"@{{}}{names}*{{{centred_count}}}{{@{{\enspace}}c}}@{{}}"
        lines = [rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
        lines += [_format_latex_row(above for above, _ in heading), r"\midrule"]
        for cells in body:
            lines.append(_format_latex_row(above for above, _ in cells))
            lines.append(
                _format_latex_row(below and rf"{{\scriptsize {below}}}" for _, below in cells)
            )
        return "\n".join([*lines, r"\bottomrule", r"\end{tabular}", ""])

    def to_frame(self) -> "DataFrame":
        """Return `rows` as a pandas DataFrame, with NaN for a quantity that was not measured.

        Returns
        -------
        pandas.DataFrame
            One row for each study, with the columns of `csv`.

        Examples
        --------
        >>> import fwsp
        >>> study = fwsp.learn(fwsp.bandit([1, 0]), "uniform", rounds=100, replications=4, at=[10])
        >>> fwsp.comparison_table(study).to_frame()["p1"].tolist()
        [0.5]
        """
        import pandas

        frame = pandas.DataFrame(self.rows)
        unmeasured = frame.columns[frame.isna().all()].drop("stopping", errors="ignore")
        return frame.astype(dict.fromkeys(unmeasured, float))

    def format_display_rows(self) -> list[list[str]]:
        """Return the headings and then the cells of the text and HTML summaries."""
        return [
            [" ".join(pair).strip() for pair in row]
            for row in self._format_cells(_TERMINAL_QUANTITIES)
        ]

    def _repr_html_(self) -> str:
        return format_html(self.format_display_rows())

    def __dir__(self) -> list[str]:
        return select_public_members(type(self), super().__dir__())

    def __repr__(self) -> str:
        cells = self.format_display_rows()
        widths = [max(map(len, column)) for column in zip(*cells)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)

    def _format_cells(
        self, quantities: Sequence[str], latex: bool = False
    ) -> list[list[tuple[str, str]]]:
        """Return the headings and then the rows. A cell is a value and its annotation."""
        has_stopping = any(row["delta"] is not None for row in self.rows)
        displayed = [name for name in quantities if has_stopping or name != "stopping_time"]
        # A setting gets a column only if it differs between the rows.
        label_keys = ["learner"] + [
            key
            for key in ("problem", "rounds", "delta", "stopping")
            if len({row[key] for row in self.rows}) > 1
        ]
        headings = list(map(str.capitalize, label_keys))
        if self.has_instance_column:
            label_keys = ["problem", *(key for key in label_keys if key != "problem")]
            headings = ["Instance", *map(str.capitalize, label_keys[1:])]
        headings += [_COLUMNS[name][0] for name in displayed]
        return [[(heading, "") for heading in headings]] + [
            [(_format_text(row[key], latex), "") for key in label_keys]
            + [_format_cell(row, name, latex) for name in displayed]
            for row in self.rows
        ]


def comparison_table(studies: Study | Iterable[Study]) -> ComparisonTable:
    """Tabulate the final results of several learners.

    Parameters
    ----------
    studies : Study or iterable of Study
        Results of `learn`, one for each row.

    Returns
    -------
    ComparisonTable
        A table that prints as text, and has the methods ``csv()`` and ``latex()``.

    Raises
    ------
    ProblemError
        If `studies` is empty or contains anything other than a `Study`.

    Examples
    --------
    >>> import fwsp
    >>> study = fwsp.learn(fwsp.bandit([1, 0]), "uniform", rounds=100, replications=4, at=[10])
    >>> fwsp.comparison_table(study).rows[0]["p1"]
    0.5
    """
    return ComparisonTable([_build_row(study) for study in validate_studies(studies)])


def format_csv(rows: Sequence[Row]) -> str:
    """Return `rows` as CSV, under the keys of the longest row."""
    text = io.StringIO()
    writer = csv.DictWriter(text, max(rows, key=len), lineterminator="\n")
    writer.writeheader()
    writer.writerows({key: escape_csv_cell(value) for key, value in row.items()} for row in rows)
    return text.getvalue()


def _build_row(study: Study) -> Row:
    row: Row = {"learner": study.algorithm, "problem": study.game.name}
    for name in ("rounds", "replications", "seed", "delta", "stopping", "value"):
        row[name] = getattr(study, name)
    for quantity in list(_COLUMNS)[1:]:
        is_measured = quantity != "stopping_time" or study.delta is not None
        row |= _build_interval_entries(
            quantity, study.final(quantity) if is_measured else [math.nan] * 3
        )
    row |= {"never_stopped": study.never_stopped, "wrong_stops": study.wrong_stops}
    for arm, estimate in enumerate(zip(*study.final("allocation")), 1):
        row |= _build_interval_entries(f"p{arm}", estimate)
    return row


def _build_interval_entries(name: str, estimate: Iterable[float]) -> Row:
    return {
        name + suffix: None if math.isnan(x) else float(x)
        for suffix, x in zip(_COLUMN_SUFFIXES, estimate)
    }


def _format_latex_row(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _format_text(value: Any, latex: bool) -> str:
    text = "--" if value is None else " ".join(str(value).split())
    return escape_latex(text) if latex else text


def _format_cell(row: Row, quantity: str, latex: bool) -> tuple[str, str]:
    number_format, dollar = _COLUMNS[quantity][1], "$" * latex
    if quantity == "allocation":
        allocation = np.array([row[key] for key in row if key[0] == "p" and key[1:].isdigit()])
        arms = np.argsort(-allocation, kind="stable")[:_DISPLAYED_ARM_COUNT]
        names = ", ".join(f"p_{{{arm + 1}}}" for arm in arms)
        return ", ".join(format(weight, number_format) for weight in allocation[arms]), f"${names}$"
    if row[quantity] is None:
        return "--", ""
    mean, low, high = (
        _format_number(row[quantity + suffix], number_format, latex) for suffix in _COLUMN_SUFFIXES
    )
    if quantity == "stopping_time" and row["never_stopped"]:
        lower_bound = rf"$\geq {mean}$" if latex else f">= {mean}"
        return lower_bound, "({never_stopped}/{replications} never stopped)".format(**row)
    return f"{dollar}{mean}{dollar}", low and f"{dollar}[{low}, {high}]{dollar}"


def _format_number(value: float | None, number_format: str, latex: bool) -> str:
    text = "" if value is None else format(value, number_format).removesuffix(".")
    digits, _, power = text.partition("e")
    return rf"{digits} \times 10^{{{int(power)}}}" if power and latex else text
