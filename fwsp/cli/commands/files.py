"""The commands that only read and write files: `examples` and `plot`."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click

import figures
from fwsp.cli.formatting import format_columns
from fwsp.cli.options import add_output_options
from fwsp.cli.output import Output, get_command_line, print_message


@click.command("examples")
@click.argument("name", required=False)
@click.argument("file", required=False, type=click.Path(path_type=Path, allow_dash=True))
@add_output_options("plot", "svg", "save", "out")
def run_examples(output: Output, name: str | None, file: Path | None) -> None:
    """List the bundled problems, or copy one as a template.

    With NAME, copy that problem to FILE, which is NAME.toml by default. If FILE is -, print it.
    """
    from dynamics.problems import example_file, examples
    from dynamics.storage import write_atomically

    if name is None:
        return output.print_data(examples(), format_columns(list(examples().items())))
    source = example_file(name)
    text = source.read_text(encoding="utf-8")
    if file == Path("-"):
        return output.print_data({"text": text}, text.rstrip())
    file = file or Path()
    destination = file / source.name if file.is_dir() else file
    if destination.exists() or destination.is_symlink():
        raise click.UsageError(f"{destination} exists already; give another FILE.")
    with write_atomically(destination) as temporary:
        temporary.write_text(text, encoding="utf-8")
    return output.print_data({"file": destination}, f"Wrote {destination}")


@click.command("plot")
@click.argument("file", type=click.Path(path_type=Path))
@add_output_options("plot", "save")
def run_plot(output: Output, file: Path) -> None:
    """Draw the figures or the report of a result saved with --save."""
    from dynamics.saved_format import SAVED_TYPES
    from dynamics.storage import load_result

    result = load_result(file)
    saved_type = SAVED_TYPES.get(type(result))
    if saved_type and (write_page := _get_page_writer(saved_type.tag)):
        files = [write_page(result, output.create_directory(), get_command_line(), svg=output.svg)]
        print_message(f"Wrote {files[0]}")
    else:
        files = replace(output, plot=True).write_figures(result, file.stem)
    if not files:
        raise click.UsageError(f"The result in {file} has no figures.")
    if output.json:
        output.print_data({"files": files}, "")


def _get_page_writer(tag: str) -> Callable[..., Path] | None:
    if tag == "reproduction":
        from paper_repro.page import write_reproduction

        return write_reproduction
    return figures.write_report if tag == "report" else None
