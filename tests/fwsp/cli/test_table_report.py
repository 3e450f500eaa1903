import json

import pytest
from click.testing import CliRunner

from fwsp.cli.commands.algorithms import run_solve


@pytest.fixture
def problem(tmp_path):
    (tmp_path / "t.csv").write_text("arm,mean,note\na,1,x\nb,0.5,x\n")
    (tmp_path / "p.toml").write_text('model = "gaussian"\nmeans = "t.csv"\n')
    return str(tmp_path / "p.toml")


def test_text_output_reports_the_table(problem):
    expected = "t.csv: 2 numbers; header 'mean'; labels 'a', 'b'; ignored columns 'note'."
    assert expected in CliRunner().invoke(run_solve, [problem]).stdout


def test_json_output_reports_the_table(problem):
    (table,) = json.loads(CliRunner().invoke(run_solve, [problem, "--json"]).stdout)["tables"]
    assert (table["shape"], table["header"], table["labels"]) == ([2], ["mean"], ["a", "b"])
