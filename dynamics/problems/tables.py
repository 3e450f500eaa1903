"""Reading the tables that a problem file stores in CSV or .npy files."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dynamics.errors import ProblemError
from dynamics.games.frames import validate_same_order
from dynamics.inputs import validate_array
from dynamics.problems.columns import TableLayout
from dynamics.problems.csv_reader import Table, read_csv
from dynamics.problems.files import DAMAGED_NPY, create_read_error
from dynamics.problems.keys import normalize_keys

LAYOUT_KEYS = ("header", "index", "columns", "totals", "decimal")
# In reading order: theta and means say how wide the later tables must be.
TABLE_KEYS = (
    "theta",
    "means",
    "arms",
    "targets",
    "payoff",
    "normals",
    "offsets",
    "variances",
    "costs",
)
LABEL_KEYS = {
    "means": "labels",
    "arms": "labels",
    "payoff": "labels",
    "targets": "target_labels",
    "normals": "scenario_labels",
}
SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".npy")
MAX_ENTRIES = 50_000_000
# A statement that names an output, as in m2_1, needs a table of means.
OUTPUT_VARIABLE = re.compile(r"\bm\d*_\d+\b", re.IGNORECASE)


class TableReport(NamedTuple):
    """What was read from the file that a problem's `key` names."""

    key: str
    file: str
    shape: tuple[int, ...]
    header: tuple[str, ...] | None
    labels: tuple[str, ...] | None
    ignored_columns: tuple[str, ...]


def inline_tables(
    problem: Mapping[str, Any], directory: Path
) -> tuple[dict[str, Any], list[TableReport]]:
    """Return `problem` with each file name replaced by its numbers, and a report on each file."""
    inline = {key: value for key, value in problem.items() if key not in LAYOUT_KEYS}
    settings = {name: _expand_setting(name, problem.get(name)) for name in LAYOUT_KEYS}
    files = {
        key: directory / problem[key] for key in TABLE_KEYS if _is_file_name(key, problem.get(key))
    }
    csv_keys = {key for key, file in files.items() if not _is_npy(file)}
    selected = settings["columns"].keys()
    if selected and not (
        selected <= csv_keys if isinstance(problem["columns"], Mapping) else csv_keys
    ):
        raise ProblemError("columns applies only to a table that is read from a CSV file.")
    is_shared = problem.get("header") is True and len(csv_keys) > 1
    tables, reports = dict.fromkeys(TABLE_KEYS, Table(np.empty(0))), []
    for key, file in files.items():
        layout = TableLayout(
            width=_get_width(key, inline),
            is_list=_is_list(key, inline),
            is_header_shared=is_shared,
            **{name: setting[key] for name, setting in settings.items() if key in setting},
        )
        table = tables[key] = read_table(file, layout)
        inline[key] = table.exact_values or table.values
        if table.labels and key in LABEL_KEYS:
            inline.setdefault(LABEL_KEYS[key], table.labels)
        names = table.header, table.labels, table.ignored_columns
        reports.append(TableReport(key, problem[key], table.values.shape, *names))
    _validate_alignment(tables, has_outputs=not _is_list("means", problem))
    return inline, reports


def _validate_alignment(tables: Mapping[str, Table], has_outputs: bool) -> None:
    """Raise ProblemError if two tables, which are matched by position, order names differently."""
    rows = {key: (table, "labels") for key, table in tables.items()}
    columns = {key: (table, "header") for key, table in tables.items()}
    means = (columns if has_outputs else rows)["means"]
    validate_same_order(means=means, arms=rows["arms"], variances=rows["variances"])
    validate_same_order(means=rows["means"], arms=rows["arms"], costs=rows["costs"])
    features = {key: columns[key] for key in ("arms", "targets", "normals")}
    validate_same_order(theta=rows["theta"], means=means, **features)
    validate_same_order(normals=rows["normals"], offsets=rows["offsets"])


def read_table(file: Path, layout: TableLayout) -> Table:
    """Return the table in a CSV or .npy file."""
    if _is_npy(file):
        return Table(_read_npy(file, layout))
    if file.suffix.lower() in (".xlsx", ".xls", ".ods", ".npz"):
        raise ProblemError(f"{file.name} must be saved as CSV or .npy to be read.")
    return read_csv(file, layout)


def _is_file_name(key: str, value: Any) -> bool:
    # One variance may be a quoted expression.
    return isinstance(value, str) and (key != "variances" or value.lower().endswith(SUFFIXES))


def _is_list(key: str, problem: Mapping[str, Any]) -> bool:
    if key == "means":
        statements = f"{problem.get('answers')} {problem.get('structure')}"
        return problem.get("task") != "pareto" and not OUTPUT_VARIABLE.search(statements)
    return key in ("theta", "offsets", "variances", "costs")


def _get_width(key: str, problem: Mapping[str, Any]) -> int | None:
    if _is_list(key, problem):
        return 1
    instance = problem.get("theta", problem.get("means") if key == "normals" else None)
    return len(instance) if isinstance(instance, (list, np.ndarray)) else None


def _expand_setting(name: str, setting: Any) -> dict[str, Any]:
    """Return a layout key's value by table. One value applies to all, and a section names each."""
    by_table = setting if isinstance(setting, Mapping) else dict.fromkeys(TABLE_KEYS, setting)
    values = normalize_keys(name, by_table, TABLE_KEYS, "table")
    for key, value in values.items():
        if name == "columns":
            names = values[key] = [value] if isinstance(value, str) else value
            is_valid = isinstance(names, list) and {*map(type, names)} == {str}
            is_valid = is_valid and len(set(names)) == len(names)
            expected = "a list of distinct column names in quotes"
        elif name == "decimal":
            is_valid, expected = value in (".", ","), '"." or ","'
        else:
            is_valid, expected = isinstance(value, bool), "true or false"
        if not is_valid:
            raise ProblemError(f"{name} must be {expected}, not {value!r:.40}.")
    return values


def _is_npy(file: Path) -> bool:
    return file.suffix.lower() == ".npy"


def _read_npy(file: Path, layout: TableLayout) -> np.ndarray:
    try:
        stored = np.lib.format.open_memmap(file, mode="r")
    except OSError as error:
        raise create_read_error(file, error) from None
    except DAMAGED_NPY:
        raise ProblemError(
            f"{file.name} is not a complete array of numbers as numpy.save writes it."
        ) from None
    if stored.dtype.kind not in "biuf":
        raise ProblemError(f"{file.name} must hold real numbers, but its type is {stored.dtype}.")
    if stored.size > MAX_ENTRIES:
        raise ProblemError(
            f"{file.name} has {stored.size:,} entries, and the limit is {MAX_ENTRIES:,}."
        )
    is_column = layout.width == 1 and stored.ndim < 2
    return validate_array(
        file.name, stored.reshape(-1, 1) if is_column else stored, 1 if layout.is_list else 2
    )
