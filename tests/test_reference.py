"""The public names have complete docstrings, and docs/reference.md is generated from them."""

import inspect
import re
from pathlib import Path

import pytest

from docs import make_reference

PUBLIC = {
    name: value
    for package in make_reference.PACKAGES
    for name, value in make_reference.list_public_objects(package).items()
}
FUNCTIONS = [name for name, value in PUBLIC.items() if not inspect.isclass(value)]


def assert_documented(function):
    sections = make_reference.split_sections(function)
    entries = make_reference.parse_entries(sections.get("Parameters", ""))
    names = [name.lstrip("\\*") for entry in entries for name in entry[0].split(", ")]
    signature = inspect.signature(function)
    assert sorted(names) == sorted(signature.parameters)
    assert all(description for _, _, description in entries)
    assert ">>>" in sections.get("Examples", "")
    assert "Returns" in sections or signature.return_annotation is None
    for parameter in signature.parameters.values():
        is_variadic = parameter.kind is parameter.VAR_KEYWORD
        assert is_variadic or not re.fullmatch(r"(typing\.)?Any", str(parameter.annotation))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_documents_each_parameter_and_has_an_example(name):
    assert_documented(PUBLIC[name])


def test_an_undocumented_parameter_is_detected():
    def load_strictly(source: str, parameters: dict, strict: bool) -> int: ...

    load_strictly.__doc__ = PUBLIC["load"].__doc__
    with pytest.raises(AssertionError, match="strict"):
        assert_documented(load_strictly)


def test_keyword_only_parameters_are_marked():
    assert make_reference.format_signature("solve", PUBLIC["solve"]).startswith("solve(game, *, ")


def test_the_page_is_up_to_date():
    page = Path(make_reference.__file__).with_name("reference.md")
    assert page.read_text(encoding="utf-8") == make_reference.render_reference(), "make reference"
