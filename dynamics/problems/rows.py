"""Splitting a CSV file into rows of cells."""

import csv
import re
from itertools import chain
from typing import NamedTuple, NoReturn

from dynamics.errors import ProblemError
from dynamics.games.frames import SAMPLE_SIZE, is_number
from dynamics.problems.cells import is_counter

NO_DELIMITER = "\x1f"
# In order of precedence, each with the pattern of a cell that has another delimiter inside it.
DELIMITERS = {
    "\t": r"^[-+\d.]+[,;]$|,[-\d.]+,",
    ";": r",[-\d.]+,",
    ",": r"[;\t] *[-+−]?\d|^[-+\d.]+ +[-+\d. ]+$",
    NO_DELIMITER: r"$^",
    " ": r"[,;]",
}
COMMENT_STARTS = ("#", "# ", "#\t")


class CsvRow(NamedTuple):
    """A record of a CSV file. `cells` are stripped, and exclude trailing empty cells."""

    file_name: str
    delimiter: str
    line: int
    text: str
    cells: list[str]

    def reject_as_ambiguous(self, readings: str, remedy: str) -> NoReturn:
        """Raise the ProblemError for a row that has two `readings`."""
        location = f"Line {self.line} of {self.file_name} ({self.text.strip()!r:.60})"
        raise ProblemError(f"{location} could be {readings}: {remedy}.")


def suggest_key(key: str) -> str:
    """Return the remedy for an ambiguity that the boolean `key` resolves."""
    return f"set {key} = true or {key} = false in the problem file"


def detect_delimiter(name: str, lines: list[str], is_one_column: bool, index: bool | None) -> str:
    """Return the delimiter of `lines`. `is_one_column` and `index` say what `0,5` can mean."""
    content = [line for line in lines if line.strip(',; \t"') and line[:2] not in COMMENT_STARTS]
    # Only the last half of the file is sampled, since titles hold any punctuation.
    sample = content[-min(SAMPLE_SIZE, len(content) // 2 + 1) :]
    candidates = [d for d in DELIMITERS if d == NO_DELIMITER or d in "".join(sample)]
    delimiter = max(candidates, key=lambda d: sum(_is_data_line(line, d) for line in sample))
    has_comma = any("," in line and is_number(line) for line in content[:SAMPLE_SIZE] + sample)
    if delimiter not in (",", NO_DELIMITER) or not has_comma:
        return delimiter
    # A comma is a decimal mark only in a table of one column, in which every line is a number.
    start = next(n for n, line in enumerate(content) if is_number(line.strip()))
    data, heading = [line.strip() for line in content[start:]], "".join(content[:start][-1:])
    is_column = is_one_column and len(data) > 1 and data[0][0] != "," and all(map(is_number, data))
    has_two_names = re.fullmatch(r"[^,]*,[^ ,][^,]*|[^ ,]+, [^ ,]+", heading.strip())
    if index or not is_column or (has_two_names and all("," in cell for cell in data)):
        return ","
    if index is None and is_counter([cell.partition(",")[0] for cell in data]):
        row = CsvRow(name, ",", lines.index(content[start]) + 1, data[0], [])
        row.reject_as_ambiguous("one number, or a row index and a number", suggest_key("index"))
    return NO_DELIMITER


def split_line(line: str, delimiter: str) -> list[str]:
    """Return the cells of `line`, without interpreting quotes."""
    cells = line.split() if delimiter == " " else list(map(str.strip, line.split(delimiter)))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _is_data_line(line: str, delimiter: str) -> bool:
    """Return whether `delimiter` splits `line` into whole cells, of which one is a number."""
    line = re.sub(r'"([^"]*)"', lambda match: "0" if is_number(match[1].strip()) else "a", line)
    cells = split_line(line, delimiter)
    has_fragment = any(re.search(DELIMITERS[delimiter], c) for c in cells if not is_number(c))
    is_split = delimiter in line.strip(" ") or delimiter == NO_DELIMITER
    return is_split and any(map(is_number, cells)) and not has_fragment


def split_rows(name: str, lines: list[str], delimiter: str) -> tuple[list[CsvRow], list[CsvRow]]:
    """Return the rows of the file `name`, and its comments and lines that continue a quote."""
    rows, skipped, remaining = [], [], enumerate(lines, 1)
    for number, line in remaining:
        cells = split_line(line, delimiter) if line.strip(",; \t") else []
        if line[:2] in COMMENT_STARTS:
            skipped.append(CsvRow(name, delimiter, number, line, cells))
            continue
        if '"' in line:
            first = line.expandtabs(1).strip() if delimiter == " " else line
            texts = chain([first], (text for _, text in remaining))
            # The csv module rejects spaces between a closing quote and the delimiter.
            records = (re.sub(r'" +(?=[,;\t]|$)', '"', text) + "\n" for text in texts)
            reader = csv.reader(records, delimiter=delimiter, skipinitialspace=True, strict=True)
            try:
                cells = split_line(NO_DELIMITER.join(next(reader)), NO_DELIMITER)
            except csv.Error as error:
                message = f"Line {number} of {name} has an unclosed or misplaced quote: {error}."
                raise ProblemError(message) from None
            for n, text in enumerate(lines[number : number + reader.line_num - 1], number + 1):
                quoted_cells = split_line(text.split('"')[0], delimiter)
                skipped.append(CsvRow(name, delimiter, n, text, quoted_cells))
        if cells or line == '""':  # pandas writes "" for a missing value in a single column.
            rows.append(CsvRow(name, delimiter, number, line, cells or [""]))
    if not any(is_number(cell) for row in rows[-SAMPLE_SIZE:] for cell in row.cells):
        raise ProblemError(f"{name} has no rows of numbers.")
    # The empty columns to the left of the table are removed.
    wide = [row.cells for row in rows[:SAMPLE_SIZE] + rows[-SAMPLE_SIZE:] if len(row.cells) > 1]
    margin = min((list(map(bool, cells)).index(True) for cells in wide), default=0)
    for row in rows if margin else ():
        if not any(row.cells[:margin]):
            row.cells[:] = row.cells[margin:] or [""]
    return rows, skipped
