"""The saved format is independent of the names of classes and attributes."""

import dataclasses
import json
import subprocess
import sys
from functools import cached_property
from importlib import import_module
from pathlib import Path
from pkgutil import walk_packages

import numpy as np
import pytest

from dynamics import bandit, function_game
from dynamics.results import Result
from dynamics.saved_format import register_saved_type
from dynamics.storage import load_result, save
from dynamics.storage.games import encode_game
from dynamics.storage.registry import find_saved_type, is_lazy_attribute, list_tag_modules

REFERENCE_DIRECTORY = Path(__file__).parents[2] / "reference"
FORMAT_FIELDS = json.loads((REFERENCE_DIRECTORY / "saved-fields.json").read_text())


@pytest.mark.parametrize("tag", FORMAT_FIELDS | list_tag_modules())
def test_every_attribute_is_mapped_to_a_fixed_field(tag):
    cls, _, attributes = find_saved_type(tag)
    names = getattr(cls, "_fields", None) or [field.name for field in dataclasses.fields(cls)]
    lazy_names = [name for name in dir(cls) if is_lazy_attribute(cls, name)]
    assert sorted(attributes.values()) == sorted([*names, *lazy_names])
    assert sorted(attributes) == sorted(FORMAT_FIELDS[tag].split())
    assert list_tag_modules()[tag] == cls.__module__


def test_the_fields_of_a_game_are_fixed():
    fields = encode_game(bandit([1, 0.9, 0], task="epsilon-best-arm", epsilon=0.2))
    assert list(fields) == ["name", "problem", "answer"]
    assert list(fields["answer"]) == ["number", "label", "correct_count", "pinned"]
    fields = encode_game(function_game(lambda p: [p[0], p[1]], 2))
    assert list(fields) == ["name", "score_floor", "n_arms", "n_scenarios", "labels", "p0", "mu0"]


def test_every_result_class_is_registered():
    for package in map(import_module, ("dynamics", "verification", "paper_repro")):
        for module in walk_packages(package.__path__, f"{package.__name__}."):
            import_module(module.name)
    classes = {cls for cls in Result.__subclasses__() if "test" not in cls.__module__}
    assert classes <= {find_saved_type(tag).cls for tag in list_tag_modules()}


def test_renamed_attributes_keep_their_field_names(tmp_path):
    @register_saved_type("test-renamed", "size", old="new", old_lazy="new_lazy")
    @dataclasses.dataclass(repr=False)
    class RenamedResult(Result):
        size: int
        new: int
        exported = ("new_lazy",)
        new_lazy = cached_property(lambda self: self.new + 1)

    file = save(RenamedResult(1, 2), tmp_path / "result.fwsp")
    with np.load(file) as archive:
        (record,) = json.loads(archive["result.json"])["objects"]
    assert record == {"kind": "test-renamed", "fields": {"size": 1, "old": 2, "old_lazy": 3}}
    assert vars(load_result(file)) == {"size": 1, "new": 2, "new_lazy": 3}


def test_a_fresh_process_imports_only_the_modules_that_a_file_needs():
    script = """
import sys
from dynamics.storage import load_result
load_result(sys.argv[1])
assert not {"sympy", "matplotlib", "verification"} & sys.modules.keys()
assert load_result(sys.argv[2]).checks
"""
    directory = REFERENCE_DIRECTORY / "saved-v1"
    files = [next(directory.glob(f"{command}*.fwsp")) for command in ("solve", "check")]
    subprocess.run([sys.executable, "-c", script, *files], check=True)
