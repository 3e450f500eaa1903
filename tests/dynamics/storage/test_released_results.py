"""Results saved by release 0.1.0 open whole. Each has beside it that release's `--json` output."""

import json
from pathlib import Path

import pytest

from dynamics.storage import load_result, save
from fwsp.cli.json_encoding import to_json_value

DIRECTORY = Path(__file__).parents[2] / "reference" / "saved-v1"
NAMES = sorted(file.stem for file in DIRECTORY.glob("*.fwsp"))


def assert_contains(actual, expected, location):
    """Later releases may add keys, but every released key keeps its value."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_contains(actual[key], value, f"{location}.{key}")
    elif isinstance(expected, list):
        assert len(actual) == len(expected), location
        for index, value in enumerate(expected):
            assert_contains(actual[index], value, f"{location}[{index}]")
    else:
        assert actual == expected, location


def export_result(result):
    is_list = isinstance(result, list)
    exported = {"studies": result} if is_list else result.as_dict()
    if game := getattr(result[0] if is_list else result, "game", None):
        exported |= {"labels": game.labels, "scenario_labels": game.scenario_labels}
    if hasattr(result, "until"):
        exported["until"] = result.until
    return to_json_value(exported)


def test_all_released_files_are_present():
    assert len(NAMES) == 9


@pytest.mark.parametrize("name", NAMES)
def test_released_result_opens_whole_and_can_be_saved_again(name, tmp_path):
    expected = json.loads((DIRECTORY / f"{name}.json").read_text(encoding="utf-8"))
    result = load_result(DIRECTORY / f"{name}.fwsp")
    assert_contains(export_result(result), expected, name)
    assert repr(result)
    assert_contains(
        export_result(load_result(save(result, tmp_path / "copy.fwsp"))), expected, name
    )
