"""The statistics of a study, its tables, and the requests that are refused."""

import csv
import io
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from dynamics import ProblemError, bandit, learn, linear_bandit, load, matrix_game
from dynamics.learning import comparison_table
from dynamics.storage import load_result, save


@pytest.fixture(scope="module")
def study():
    return learn(bandit([0.3, 0]), "uniform", 100, 600, at=[2, 20])


def test_the_error_rate_of_a_fixed_design_is_a_normal_tail(study):
    t, _, low, high = study.curve("error_rate", 0.999)
    exact = stats.norm.sf(0.3 * np.sqrt(t) / 2)
    assert list(t) == [2, 20, 100]
    assert ((low < exact) & (exact < high)).all()


def test_intervals_are_students_and_clopper_and_pearsons(study):
    exponents, errors = study.runs("exponent")[:, -1], int(study.wrong[:, -1].sum())
    student = stats.ttest_1samp(exponents, 0).confidence_interval()
    assert study.intervals["exponent"] == pytest.approx(student)
    assert study.intervals["error_rate"] == pytest.approx(
        stats.binomtest(errors, 600).proportion_ci()
    )


def test_one_replication_claims_no_interval_for_a_mean():
    single = learn(load("three-arm"), "fwsp", 100, 1)
    assert np.isnan(single.intervals["efficiency"]).all()
    assert "nan" not in single.summary() + comparison_table(single).csv()


def test_ties_do_not_favour_the_first_arm():
    # After one pull each, the arms tie half of the time.
    study = learn(bandit([0.501, 0.5], "bernoulli"), "uniform", 2, 400)
    assert study.error_rate == pytest.approx(0.5, abs=0.08)


def test_measuring_does_not_disturb_a_run_and_a_longer_run_extends_it():
    game = load("garivier-kaufmann-1")
    short, long = learn(game, "top-two", 500, 4), learn(game, "top-two", 2000, 6, at=[500])
    assert np.array_equal(short.counts[:, -1], long.counts[:4, 0])


def test_memory_does_not_grow_with_the_rounds():
    def measure_peak_memory(rounds):
        tracemalloc.start()
        learn(game, "fwsp", rounds, 1, workers=1)
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    learn(game := load("three-arm"), "fwsp", 10, 1)
    assert measure_peak_memory(10**6) < measure_peak_memory(10**4) + 20_000


def test_a_saved_study_gives_the_same_tables(study, tmp_path):
    save(study, tmp_path / "study.npz")
    assert (
        comparison_table(load_result(tmp_path / "study.npz")).csv() == comparison_table(study).csv()
    )


def test_tables_hold_the_numbers_and_keep_names_as_text(study):
    table = comparison_table([study, replace(study, algorithm=r"=my_rule & 5% \input{x}")])
    rows = list(csv.DictReader(io.StringIO(table.csv())))
    assert float(rows[0]["error_rate"]) == study.wrong[:, -1].mean()
    assert rows[0]["stopping_time"] == ""
    assert rows[1]["learner"].startswith("'=")
    assert [float(rows[0][key]) for key in ("p1", "p2_low")] == [0.5, 0.5]
    assert r"=my\_rule \& 5\% \textbackslash{}input\{x\} & 0.50, 0.50 & $1.000$" in table.latex()
    assert table.latex().startswith(r"\begin{tabular}{@{}l*{5}{@{\enspace}c}@{}}")
    low, high = study.intervals["error_rate"]
    assert table.latex("error-rate").splitlines()[4:6] == [
        rf"uniform & ${study.error_rate:.3f}$ \\",
        rf" & {{\scriptsize $[{low:.3f}, {high:.3f}]$}} \\",
    ]


def test_a_table_shows_settings_in_which_its_rows_differ(study):
    other = learn(study.game, "uniform", 50, 2)
    assert "Rounds" in repr(comparison_table([study, other]))
    assert "Rounds" not in repr(comparison_table(study))
    mixed = comparison_table([study, learn(load("three-arm"), "oracle", 100, 2)])
    assert "three-arm" in repr(mixed) and r"$p_{2}, p_{3}$" in mixed.latex()
    assert [row["p3"] for row in csv.DictReader(io.StringIO(mixed.csv()))] == ["", "0.33"]


TARGETS = linear_bandit([[1, 0], [0, 1]], [1, 1], targets=[[1, 1], [1, 0]])


@pytest.mark.parametrize(
    ("request_", "cause"),
    [
        ({"game": matrix_game([[1, 0], [0, 1]])}, "need a bandit"),
        ({"game": bandit([0.5, 0.4], "bernoulli"), "algorithm": "peps"}, "not for bernoulli"),
        ({"game": bandit([2, 1], "poisson"), "algorithm": "lingame"}, "not for poisson"),
        ({"game": TARGETS, "algorithm": "thompson"}, "targets that differ"),
        ({"game": bandit([1e19, 1], "poisson")}, "up to 1e18"),
        (
            {"game": bandit([[1, 0], [0, 1]], task="pareto"), "algorithm": "peps"},
            "This game takes fwsp",
        ),
        ({"algorithm": "tompson"}, "did you mean 'thompson'"),
        ({"rounds": 2}, "at least 3"),
        ({"rounds": 10.5}, "whole number"),
        ({"rounds": 1e13}, "at most"),
        ({"replications": 0}, "at least 1"),
        ({"replications": 1e9}, "at most"),
        ({"replications": 1e6}, "limit"),
        ({"game": linear_bandit([[1, 0], [1, 1e-12], [0, 1]], [1, -1])}, "agree to ten digits"),
        ({"seed": -1}, "seed"),
        ({"workers": 0}, "workers"),
        ({"delta": 1}, "between 0 and 1"),
        ({"delta": float("nan")}, "finite"),
        ({"stopping": "heuristic"}, "needs a delta"),
        ({"at": [50, 101]}, "at most 100"),
        ({"algorithm": "top-two", "options": {"beta": 2}}, "beta must be at most 1"),
        ({"algorithm": "top-two", "options": {"bet": 1}}, "did you mean 'beta'"),
        ({"algorithm": "uniform", "options": {"beta": 1}}, "no options"),
        ({"algorithm": "top-two", "options": 0.2}, "map names to values"),
        ({"posterior": 3}, "needs the methods"),
    ],
)
def test_refusals_name_their_cause(request_, cause):
    with pytest.raises(ProblemError, match=cause):
        learn(**{"game": load("three-arm"), "rounds": 100, "replications": 1} | request_)
