"""`compare_learners` against separate calls of `learn`, and its tables and figures."""

import io
import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import special

import fwsp
from dynamics.learning import experiment
from figures.files import get_columns

GAMES = {"a_1 & b": fwsp.bandit([1, 0]), "=three": fwsp.bandit([2, 1, 0])}
SETTINGS = {"rounds": 2000, "replications": 5, "seed": 3, "workers": 1}


@pytest.fixture(scope="module")
def table():
    return fwsp.compare_learners(GAMES, ["fwsp", "uniform"], [0.1, 1e-4], **SETTINGS)


def test_each_row_is_a_replication_of_learn(table):
    frame = table.to_frame().set_index(["game", "learner", "delta", "replication"]).sort_index()
    assert len(frame) == 40 and frame.index.is_unique
    for name, learner, delta in itertools.product(GAMES, ["fwsp", "uniform"], [0.1, 1e-4]):
        expected = fwsp.learn(GAMES[name], learner, delta=delta, **SETTINGS)
        rows = frame.loc[name, learner, delta]
        assert rows["stopping_time"].tolist() == expected.stopping_times.tolist()
        assert rows["efficiency"].tolist() == expected.efficiencies[:, -1].tolist()
    divergence = special.rel_entr([0.1, 0.9], [0.9, 0.1]).sum()
    assert frame.loc["a_1 & b", "fwsp", 0.1, 0]["lower_bound"] == pytest.approx(8 * divergence)


def test_learners_observe_common_rewards():
    def pull_in_reverse(view):
        return view.n_arms - 1 - view.t % view.n_arms

    learners = ["uniform", pull_in_reverse]
    result = fwsp.compare_learners(GAMES["a_1 & b"], learners, rounds=5000, replications=2)
    first, second = (study.log_posterior_errors[:, -1] for study in result.studies)
    assert first == pytest.approx(second, rel=1e-9) and first[0] != first[1]


def test_tables_escape_names_and_survive_saving(table, tmp_path):
    assert r"Instance & Learner & Delta" in table.latex() and r"a\_1 \& b & fwsp" in table.latex()
    parsed = pd.read_csv(io.StringIO(table.csv()))
    assert parsed["stopping_time"].tolist() == table.to_frame()["stopping_time"].tolist()
    assert not parsed["game"].str.startswith("=").any()
    loaded = fwsp.load_result(fwsp.save(table, tmp_path / "table.fwsp"))
    assert loaded.rows == table.rows and repr(loaded) == repr(table)


def test_a_larger_comparison_reuses_stored_replications(tmp_path, capsys):
    fwsp.compare_learners(GAMES, "uniform", 0.1, out=tmp_path, **SETTINGS)
    resumed = fwsp.compare_learners(GAMES, "uniform", [0.01, 0.1], out=tmp_path, **SETTINGS)
    assert capsys.readouterr().err.count("reusing 5 of 5") == 2
    assert resumed.rows == fwsp.compare_learners(GAMES, "uniform", [0.01, 0.1], **SETTINGS).rows


def test_equal_names_are_numbered_and_options_are_labelled(tmp_path):
    learners = [lambda view: 0, lambda view: 1, ("top-two", {"beta": 0.2})]
    games = list(GAMES.values())
    frame = fwsp.compare_learners(games, learners, None, 20, 1, out=tmp_path).to_frame()
    assert list(frame["learner"][:3]) == ["<lambda> (1)", "<lambda> (2)", "top-two (beta=0.2)"]
    assert frame["game"].nunique() == 2 and frame["stopping_time"].isna().all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"learners": ["uniform", "lingape"]}, "On coins: lingape"),
        ({"learners": ["uniform", ("top-two", {"beta": 2})]}, "beta"),
        ({"learners": []}, "learners must not be empty"),
        ({"deltas": [0.1, 2]}, "delta must lie"),
        ({"deltas": [0.1, 0.1]}, "distinct"),
        ({"games": [GAMES["=three"], fwsp.matrix_game(np.eye(2))]}, "reward model"),
    ],
)
def test_invalid_combinations_are_refused_before_any_study(arguments, message, monkeypatch):
    monkeypatch.setattr(experiment, "run_study", lambda *_: pytest.fail("A study ran."))
    games = GAMES | {"coins": fwsp.bandit([0.6, 0.4], "bernoulli")}
    with pytest.raises(fwsp.ProblemError, match=message):
        fwsp.compare_learners(**{"games": games, "learners": "uniform"} | arguments)


def test_figures_show_the_statistics_of_the_frame(table):
    frame = table.to_frame().query("game == 'a_1 & b' and learner == 'uniform'")
    times = frame.groupby("delta")["stopping_time"]
    boxes = get_columns(fwsp.plot_stopping_times(table, "a_1 & b", 0.1))
    assert boxes["50%"][1] == times.median()[0.1]
    curves = get_columns(fwsp.plot_sample_complexity(table, "a_1 & b"))
    assert curves["uniform"] == pytest.approx(times.mean()[[0.1, 1e-4]].tolist())
    pooled = get_columns(fwsp.plot_sample_complexity(table))
    assert pooled["lower bound"][0] == pytest.approx(0.8 * np.log(9))
    with pytest.raises(fwsp.ProblemError, match="delta must be one of"):
        fwsp.plot_stopping_times(table, delta=0.5)


def test_figures_disclose_runs_that_never_stopped():
    result = fwsp.compare_learners(fwsp.bandit([0.1, 0]), "uniform", 0.01, 20, 3)
    assert "3 never stopped" in fwsp.plot_stopping_times(result).get_yticklabels()[0].get_text()
    assert get_columns(fwsp.plot_sample_complexity(result))["uniform high"] == [np.inf]
