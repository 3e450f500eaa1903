"""Write docs/reference.md from the signatures and docstrings. Run it as `make reference`."""

import inspect
import re
from collections.abc import Iterator
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from dynamics.results import Result, select_public_members

PACKAGES = ("dynamics", "verification", "figures", "paper_repro")
INTRODUCTION = """\
# Python reference

`import fwsp` gives every name of `dynamics`, `verification` and `figures`. Arrays are indexed from
0, while text, figures and formulas number the arms from 1. `help(name)` adds the errors that a
function raises, an example and references. `make reference` generates this page from docstrings.
"""


def list_public_objects(package: str) -> dict[str, Any]:
    """Return the functions and classes that `package` exports, by name."""
    module = import_module(package)
    return {name: getattr(module, name) for name in module.__all__}


def split_sections(documented: object) -> dict[str, str]:
    """Return the sections of a numpydoc docstring by title. The summary has the title ''."""
    parts = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(documented) or "", flags=re.MULTILINE)
    return dict(zip(["", *parts[1::2]], parts[::2]))


def parse_entries(section: str) -> list[tuple[str, str, str]]:
    """Return the name, the type and the description of each entry of a section."""
    entries = re.findall(r"^(\S.*?)(?: : (.*))?$((?:\n+ +.*)*)", section, re.MULTILINE)
    return [(name, type_name, " ".join(text.split())) for name, type_name, text in entries]


def format_signature(name: str, function: Any) -> str:
    """Return the call of `function` without annotations. A `*` precedes keyword-only parameters."""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return f"{name}{inspect.Signature(parameters)}"


def _format_table(heading: str, entries: list[tuple[str, str, str]]) -> str:
    rows = [(f"`{name}`", type_name, text) for name, type_name, text in entries]
    lines = [" | ".join(cell.replace("|", r"\|") for cell in row) for row in rows]
    return "\n".join(
        [f"| {heading} | Type | Meaning |", "|---|---|---|", *(f"| {x} |" for x in lines)]
    )


def _get_summary(documented: object) -> str:
    return " ".join(split_sections(documented)[""].split("\n\n")[0].split())


def _list_members(
    owner: type, attributes: list[tuple[str, str, str]]
) -> list[tuple[str, str, str]]:
    """Return the public methods and properties that the Attributes section does not list."""
    listed = {name for entry in attributes for name in entry[0].split(", ")}
    members = []
    inherited = vars(Result) if issubclass(owner, Result) else {}
    candidates = vars(owner) | {name: getattr(owner, name) for name in inherited}
    public_names = {"__call__", *select_public_members(owner, candidates)}
    for name, member in candidates.items():
        if name in listed or name not in public_names:
            continue
        if inspect.isfunction(member):
            members.append((format_signature(name, member), "method", _get_summary(member)))
        elif isinstance(member, (property, cached_property)):
            members.append((name, "property", _get_summary(member)))
    return members


def _generate_paragraphs(name: str, documented: Any) -> Iterator[str]:
    sections = split_sections(documented)
    yield f"### {name}"
    if inspect.isclass(documented):
        yield _get_summary(documented)
        attributes = [
            entry
            for entry in parse_entries(sections.get("Attributes", ""))
            if select_public_members(documented, entry[0].split(", "))
        ]
        if members := attributes + _list_members(documented, attributes):
            yield _format_table("Member", members)
        return
    yield f"`{format_signature(name, documented)}`"
    yield _get_summary(documented)
    if parameters := parse_entries(sections.get("Parameters", "")):
        yield _format_table("Parameter", parameters)
    for result, _, text in parse_entries(sections.get("Returns", "")):
        yield f"Returns `{result}`. {text}".strip()


def render_reference() -> str:
    """Return the text of the page."""
    paragraphs = [INTRODUCTION.rstrip()]
    for package in PACKAGES:
        paragraphs.append(f"## {package}")
        for name, documented in sorted(list_public_objects(package).items()):
            paragraphs += _generate_paragraphs(name, documented)
    return "\n\n".join(paragraphs) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(render_reference(), encoding="utf-8")
