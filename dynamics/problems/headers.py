"""Classifying each row of a CSV table as a title, the header or data."""

import re
from statistics import mode

from dynamics.games.frames import SAMPLE_SIZE, is_index_name, is_name, is_number, is_text
from dynamics.problems.cells import is_counter
from dynamics.problems.rows import CsvRow, split_line, suggest_key

# Below another row of text, only these names identify a header without the key `header`.
_QUANTITY = re.compile(
    r"(mean|average|expected|rate|reward|payoff|value|score|prob|theta|var|offset|feature).*|[a-z]\d|mu"
)


def split_header(
    rows: list[CsvRow],
    skipped: list[CsvRow],
    header: bool | None,
    is_shared: bool,
    index: bool | None,
) -> tuple[list[str], list[CsvRow]]:
    """Return the column names and the data rows. `is_shared`: `header` is set for all tables."""
    sample = [row for row in rows[-SAMPLE_SIZE:] if _get_pattern(row)]
    pattern = mode(_get_pattern(row) for row in reversed(sample[len(sample) // 2 :]))
    typical = next(row for row in reversed(sample) if _get_pattern(row) == pattern)
    for row in skipped:
        if _get_pattern(row).startswith(pattern) and len(typical.cells) > 1:
            remedy = "quote a label that starts with #, close the quote above it, or delete it"
            row.reject_as_ambiguous("data, or else a comment or part of a quoted cell", remedy)
    start = next(n for n, row in enumerate(rows) if _is_data(row, typical))
    first = rows[start]
    headings = [n for n in range(start) if _spans_table(rows[n], typical)]
    # The last heading is the header, unless it is a sentence that is apart from the data.
    if headings and (headings[-1] == start - 1 or not _is_sentence(rows[headings[-1]], typical)):
        n = headings[-1]
        if not _is_text_header(
            rows[n], rows[n - 1] if n - 1 in headings else None, typical, header
        ):
            return [], rows[n:]
        may_be_title = rows[n].line + 1 < first.line or _is_sentence(rows[n], typical)
        if not (may_be_title and _is_default_header(rows[n + 1])):
            return rows[n].cells, rows[n + 1 :]
    for row in skipped:  # numpy.savetxt writes the header as a comment.
        names = split_line(row.text[1:], row.delimiter)
        is_above = row.line + 1 == first.line and row.text.startswith("#")
        if is_above and len(names) == len(first.cells) and all(map(is_name, names)):
            return names, rows[start:]
    if rows[start + 1 :] and _is_numeric_header(rows[start:], header, is_shared):
        return first.cells, rows[start + 1 :]
    title = rows[start - 1]
    # R's header has no cell above the row names, which may be numbers.
    is_short_header = 1 < len(title.cells) == pattern.count("n") - 1 and title.delimiter != " "
    if start and is_short_header and all(title.cells) and not _is_sentence(title, typical):
        if index is None and header is not False:
            title.reject_as_ambiguous(
                "a title, or a header above a row index", suggest_key("index")
            )
        if index:
            return title.cells, rows[start:]
    is_padded = start - 1 not in headings and title.text.rstrip(' "').endswith(title.delimiter)
    if is_padded and title.line + 1 == first.line and any(map(is_text, first.cells)):
        title.reject_as_ambiguous(
            "a title or an arm with no numbers", "add its numbers, or an empty row below"
        )
    return [], rows[start:]


def get_label_format(label: str) -> str:
    """Return the character classes of `label`: `arm 12` and `arm 3` have the same format."""
    for pattern, symbol in ("[a-z]", "a"), ("aa+", "aa"), ("[A-Z]", "A"), (r"\d+", "0"):
        label = re.sub(pattern, symbol, label)
    return label


def _get_pattern(row: CsvRow) -> str:
    """Return `n` for each number and `-` for each other cell, up to the last number."""
    return "".join("n" if is_number(cell) else "-" for cell in row.cells).rstrip("-")


def _is_data(row: CsvRow, typical: CsvRow) -> bool:
    """Return whether `row` has numbers and is not a title such as `Run 2 of 5`."""
    if not (_get_pattern(row) and is_name(row.cells[0])):
        return bool(_get_pattern(row))
    if is_number(typical.cells[0]):
        return len(row.cells) == len(typical.cells) and sum(map(is_name, row.cells)) < 2
    return ("n", "n") in zip(_get_pattern(row), _get_pattern(typical))


def _spans_table(row: CsvRow, typical: CsvRow) -> bool:
    """Return whether `row` has a cell for each column of numbers."""
    if len(row.cells) > len(typical.cells) and (row.delimiter == " " or _is_sentence(row, typical)):
        return False
    width = len(_get_pattern(typical))
    # R's header, and pandas' with spaces, have no cell above the row names.
    has_row_names = typical.text[0] == '"' != typical.text[-1]
    has_row_names |= row.text[0] == row.delimiter == " "
    is_padded = row.text.rstrip().endswith(row.delimiter)
    has_row_names |= width > 2 and not is_number(typical.cells[0]) and not is_padded
    return len(row.cells) >= width - has_row_names if any(row.cells) else width == 1


def _is_sentence(row: CsvRow, typical: CsvRow) -> bool:
    """Return whether `row` is prose, in which any delimiter is punctuation."""
    if len(row.cells) > 1 and row.delimiter != " ":
        return f"{row.delimiter} " in row.text and f"{row.delimiter} " not in typical.text
    return row.text.lstrip('"')[:1].isupper()


def _is_text_header(
    row: CsvRow, previous: CsvRow | None, typical: CsvRow, header: bool | None
) -> bool:
    """Return whether a row without numbers is the header, and not data with faulty values."""
    pattern = _get_pattern(typical)
    names = [name for name, kind in zip(row.cells, pattern[-len(row.cells) :]) if kind == "n"]
    names = names[len(names) > 1 and is_index_name(names[0]) :]
    has_corner = len(row.cells) > 1 and is_index_name(row.cells[0]) and any(names)
    is_quoted = row.text[-1] == '"' != typical.text[-1] and all(names)
    if has_corner or is_quoted or any(_QUANTITY.fullmatch(name.lower()) for name in names):
        return True
    is_ambiguous = not any(map(is_name, names)) or any(map(is_number, names))
    if previous and previous.line + 1 == row.line and not re.search(r"\d{4}", previous.cells[-1]):
        if previous.text.islower() and _QUANTITY.fullmatch(previous.cells[-1]):
            return False
        is_one_name = pattern.count("n") == len(previous.cells) == 1
        is_ambiguous |= is_one_name or not _is_sentence(previous, typical)
    if is_ambiguous and header is None:
        row.reject_as_ambiguous("a heading or data", suggest_key("header"))
    return bool(header) or not is_ambiguous


def _is_default_header(row: CsvRow) -> bool:
    """Return whether `row` is 0, 1, 2, ..., as pandas names columns by default."""
    return is_counter(row.cells[is_index_name(row.cells[0]) :], starts=[0])


def _is_numeric_header(rows: list[CsvRow], header: bool | None, is_shared: bool) -> bool:
    """Return whether the first of `rows`, which has numbers, is the header."""
    row = rows[0]
    is_indented = row.text[0] == row.delimiter == " " and len(row.cells) < len(rows[1].cells)
    has_corner = is_indented or is_index_name(row.cells[0])
    is_ambiguous = has_corner or _differs_from_data(row, rows[1:SAMPLE_SIZE])
    if header and is_shared and not is_ambiguous:
        row.reject_as_ambiguous(
            "a heading or data", "set header for each table, as in header.targets = false"
        )
    if header is None and is_ambiguous and not (has_corner and _is_default_header(row)):
        row.reject_as_ambiguous("a heading or data", suggest_key("header"))
    return is_ambiguous if header is None else header


def _differs_from_data(row: CsvRow, others: list[CsvRow]) -> bool:
    """Return whether the numbers of `row` could be column names, such as years or doses."""
    numerals, *below = ([*filter(is_number, each.cells)] for each in [row, *others])
    text_count = max(len(other.cells) - len(cells) for other, cells in zip(others, below))
    is_years = [all(re.fullmatch(r"(19|20)\d\d", c) for c in cells) for cells in [numerals, *below]]
    if is_counter(numerals, starts=[0]) or sum(map(is_name, row.cells)) > text_count:
        return True
    if is_years[0] and not all(is_years):
        return True
    values = list(map(_estimate_magnitude, numerals))
    is_only_integer_row = not any(all(c.lstrip("-").isdigit() for c in cells) for cells in below)
    if len(values) == 1 and row.delimiter == " ":  # The row may be a title such as `Trial 7`.
        return is_text(row.cells[0]) and numerals[0].isdigit() and is_only_integer_row
    if len(values) < 2 or values != sorted(set(values)):
        return False
    is_labelled, formats = is_text(row.cells[0]), {get_label_format(o.cells[0]) for o in others}
    is_series = len(others) > len(formats) == 1
    if is_labelled and is_series and get_label_format(row.cells[0]) not in formats:
        return True
    # Increasing integers are ambiguous if they differ from the other rows in two ways.
    largest = max((_estimate_magnitude(cell) for cells in below for cell in cells), default=0)
    is_long = is_labelled or len(values) > 2
    count = is_only_integer_row + is_long + (values[0] > largest) + (values[-1] > 10 * largest)
    return count >= 2 and all(map(str.isdigit, numerals))


def _estimate_magnitude(numeral: str) -> float:
    return float(re.findall(r"\d*\.?\d+(?:[eE][-+]?\d+)?", numeral.replace(",", "."))[0])
