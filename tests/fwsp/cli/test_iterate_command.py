"""The variants of `fwsp iterate`, and the cost limits of its JSON."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal

import fwsp
from fwsp.cli import output
from fwsp.cli.commands.algorithms import run_iterate
from fwsp.cli.json_encoding import encode_json


def run_json_command(*options):
    result = CliRunner().invoke(run_iterate, ["three-arm", "--steps", "1000", "--json", *options])
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout), result.stderr


@pytest.mark.parametrize("sizes", [["min(0.1, 2/n)"], ["0.01", "2/(n + 2)"]])
def test_the_options_select_the_step_sizes_and_the_temperature(sizes):
    data, _ = run_json_command("--temperature", "1/10", *(f"--step-size={size}" for size in sizes))
    pair = sizes[0], sizes[-1]
    expected = fwsp.iterate(fwsp.load("three-arm"), 1000, step_size=pair, temperature=0.1)
    assert (data["step_size"], data["temperature"]) == (list(pair), 0.1)
    assert_array_equal(data["p"], expected.p)


def test_gaps_beyond_the_allowance_are_null_unless_all_are_requested(monkeypatch):
    monkeypatch.setattr(output, "GAP_NANOSECONDS", 0)
    (limited, message), (complete, _) = run_json_command(), run_json_command("--all-gaps")
    assert limited.keys() == complete.keys()
    assert None not in complete["gap"]
    assert limited["gap"][:-1] == [None] * 399
    assert_allclose(limited["gap"][-1], complete["gap"][-1], rtol=1e-9)
    assert "null in 399 of 400 rows" in message


def test_a_table_with_repeated_values_is_encoded_as_the_standard_library_does():
    table = np.random.default_rng(0).choice([0.0, -0.0, 1 / 3, -1e-300, 2e22], (3, 200))[:, ::2]
    assert encode_json({"p": table, 'a "key"': {}}) == json.dumps(
        {"p": table.tolist(), 'a "key"': {}}
    )
