"""Writing a result to standard output, figures and a saved file, and setting the exit status."""

import re
import shlex
import sys
import tempfile
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import Any

import click

import dynamics
import figures
from dynamics.errors import ProblemError
from fwsp.cli.planned_files import list_planned_files

DEFAULT_DIRECTORY = Path("fwsp-out")
# The key in click's `Context.meta` of a result that is computed and is in no file.
_UNSAVED_RESULT = "fwsp.unsaved_result"
# A label from a file must not be able to send commands to the terminal.
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
# The key in click's context under which the reports on the problem's table files are stored.
TABLE_REPORTS = "fwsp.table_reports"
# For --json, the duality gaps get about this long, and a row takes about this many evaluations.
# The cost is estimated and not timed, so that the output is the same in every run.
GAP_NANOSECONDS, EVALUATIONS_PER_GAP = 4e8, 500


class ExitStatus(IntEnum):
    """The exit statuses of the `fwsp` command."""

    SUCCESS = 0
    REFUTED = 1
    BAD_INPUT = 2
    INCONCLUSIVE = 3
    INTERNAL_ERROR = 70
    INTERRUPTED = 130
    BROKEN_PIPE = 141


def print_message(message: str, err: bool = True) -> None:
    """Print `message` without control characters, to standard error if `err`."""
    click.echo(_CONTROL_CHARACTERS.sub("?", message), err=err)


def exit_with_verdict(verdict: str | None) -> None:
    """Exit the process with the status of `verdict`."""
    statuses = {"refuted": ExitStatus.REFUTED, "inconclusive": ExitStatus.INCONCLUSIVE}
    sys.exit(int(statuses.get(verdict or "", ExitStatus.SUCCESS)))


def get_command_line() -> str:
    """Return the current command, quoted for a shell."""
    return shlex.join(["fwsp", *sys.argv[1:]])


@dataclass
class Output:
    """The values of the output options, and the methods that write to those destinations."""

    json: bool = False
    plot: bool = False
    svg: bool = False
    save: Path | None = None
    out: Path | None = None
    all_gaps: bool = False

    @property
    def writes_figures(self) -> bool:
        """Whether an option requests figures."""
        return self.plot or self.svg or self.out is not None

    def create_directory(self) -> Path:
        """Create the output directory, check that it is writable, and return it."""
        return _create_writable_directory(self.out or DEFAULT_DIRECTORY)

    def validate_paths(self, game: "dynamics.Game | None" = None) -> None:
        """Raise an error, before any computation, if an output file cannot be written."""
        if self.writes_figures:
            self.create_directory()
        context = click.get_current_context()
        names = list_planned_files(
            context.info_name or "", context.params, game, self.writes_figures
        )
        if not (self.save or names):
            return
        from dynamics.storage import require_replaceable
        from dynamics.storage.archive import is_saved_result

        if self.save:
            _create_writable_directory(self.save.parent)
            require_replaceable(self.save, is_saved_result)
        for name in names:
            require_replaceable((self.out or DEFAULT_DIRECTORY) / name)

    def validate_animation_file(self, file: Path) -> None:
        """Raise an error, before any computation, if `file` cannot be written as a GIF."""
        from dynamics.storage import require_replaceable

        if file.suffix.lower() != ".gif":
            raise click.UsageError(f"--animate must name a .gif file, not {file}.")
        if self.save and self.save.resolve() == file.resolve():
            raise click.UsageError(f"--animate and --save both name {file}.")
        _create_writable_directory(file.parent)
        require_replaceable(file)

    def print_data(self, data: Any, text: str) -> None:
        """Print `data` as JSON if --json was given, and otherwise `text`."""
        if self.json:
            from fwsp.cli.json_encoding import encode_json

            click.echo(encode_json(data), color=True)  # JSON has no escape codes to strip.
        else:
            print_message(text, err=False)

    def save_result(self, result: Any) -> None:
        """Save the result if --save was given. Until then, `rescue_result` can find it."""
        meta = click.get_current_context().meta
        meta[_UNSAVED_RESULT] = result
        if self.save:
            from dynamics.storage import save

            print_message(f"Saved {save(result, self.save)}")
            del meta[_UNSAVED_RESULT]

    def write_figures(self, result: Any, prefix: str) -> list[Path]:
        """Write all figures of `result` or none, if they were requested, and return the files."""
        if not self.writes_figures:
            return []
        from dynamics.storage import write_outputs
        from figures.files import render_figure

        rendered = [
            render_figure(ax, self.create_directory() / f"{prefix}-{name}", self.svg)
            for name, ax in figures.draw(result).items()
        ]
        contents = {file: content for figure in rendered for file, content in figure.items()}
        write_outputs(contents)
        for first, *others in rendered:
            print_message(f"Wrote {first}, with {', '.join(file.suffix for file in others)}")
        return list(contents)

    def print_and_save(self, result: Any, text: str, **extra_fields: Any) -> None:
        """Print and save `result`. Its JSON also contains `extra_fields` and `text`."""
        data = self._export_result(result) | export_game(result.game) if self.json else {}
        self.print_data(data | extra_fields | {"summary": text}, text)
        self.save_result(result)

    def _export_result(self, result: Any) -> dict[str, Any]:
        """Return `result.as_dict()`, with NaN for the duality gaps that would take too long."""
        if "gap" not in result.exported or self.all_gaps:
            return result.as_dict()
        import numpy as np

        from dynamics.equilibrium import duality_gap

        row_cost = EVALUATIONS_PER_GAP * result.game.estimate_costs().evaluation_ns
        row_count, affordable_count = len(result.p), max(int(GAP_NANOSECONDS / row_cost), 1)
        if affordable_count >= row_count:
            return result.as_dict()
        rows = np.linspace(row_count - 1, 0, affordable_count).round().astype(int)[::-1]
        gap = np.full(row_count, np.nan)
        gap[rows] = duality_gap(result.game, result.p[rows], result.mu[rows])[0]
        print_message(
            f"To save time, gap is null in {row_count - len(rows):,} of {row_count:,} rows. "
            "--all-gaps computes every row."
        )
        return {name: gap if name == "gap" else getattr(result, name) for name in result.exported}

    def write_result(self, result: Any, text: str, **extra_fields: Any) -> None:
        """Print and save `result`, and write its figures."""
        self.print_and_save(result, text, **extra_fields)
        self.write_figures(result, f"{result.game.name}-{click.get_current_context().info_name}")


def rescue_result(context: click.Context) -> str:
    """After a failed write, save an unsaved result to a new file. Return a sentence naming it."""
    if _UNSAVED_RESULT not in context.meta:
        return ""
    from dynamics.storage import save

    try:
        file = Path(tempfile.mkdtemp(prefix="fwsp-"), "result.fwsp")
        save(context.meta[_UNSAVED_RESULT], file)
    except (OSError, ProblemError) as error:
        return f" The result could not be saved either: {error}"
    return f" The result is saved in {file}, which `fwsp plot` redraws."


def export_game(game: "dynamics.Game") -> dict[str, Any]:
    """Return the JSON fields that describe `game` and the tables that it was read from."""
    from dynamics.games.answers import export_answer

    metadata: dict[str, Any] = {
        "name": game.name,
        "n_arms": game.n_arms,
        "n_scenarios": game.n_scenarios,
    }
    metadata["tables"] = click.get_current_context().meta.get(TABLE_REPORTS, [])
    labels = {"labels": game.labels, "scenario_labels": game.scenario_labels}
    return metadata | export_answer(game) | labels


def _create_writable_directory(directory: Path) -> Path:
    try:
        directory.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise click.UsageError(f"Cannot write in {directory}: {error.strerror}.") from None
    return directory
