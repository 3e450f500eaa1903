import copy
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
import sympy

from dynamics import ProblemError, load
from dynamics.problems import build, examples
from dynamics.problems.parameters import Parameters

GAUSSIAN = 'model = "gaussian"\nmeans = [1, 0.5, 0]\n'


@pytest.fixture
def load_problem(tmp_path):
    def load_text(text, parameters=None):
        (tmp_path / "mine.toml").write_text(text, encoding="utf-8")
        return load(tmp_path / "mine.toml", parameters)

    return load_text


@pytest.mark.parametrize("name", examples())
def test_each_example_loads_and_its_problem_rebuilds_it(name):
    game = load(name)
    rebuilt = build(game.problem)
    p, mu = game.start()
    assert game.name == name
    assert rebuilt.D(p).tolist() == game.D(p).tolist()
    assert rebuilt.scenario_labels == game.scenario_labels
    assert rebuilt.start()[1] == pytest.approx(mu, abs=1e-15)


def test_the_examples_cover_each_model_and_task():
    problems = [load(name).problem for name in examples()]
    covered = {(problem["model"], problem.get("task")) for problem in problems}
    models = ("linear", "gaussian", "bernoulli", "poisson", "exponential")
    assert covered >= {(m, task) for m in models for task in ("best-arm", "top-k", "threshold")}
    assert covered >= {("gaussian", "pareto"), ("matrix", None), ("formula", None)}


def test_names_are_read_in_any_case(load_problem):
    game = load_problem(
        '\ufeffMODEL = "Gaussian"\r\nTask = "TOP_K"\r\nK = 2\r\nMeans = [3, "C", 1]\r\n'
        "[Start]\r\nP = [0.5, 0.25, 0.25]\r\n[PARAMETERS]\r\nc = 2\r\n"
    )
    assert (game.name, game.comparisons.task, game.means.tolist()) == ("mine", "top-k", [3, 2, 1])
    assert game.start()[0].tolist() == [0.5, 0.25, 0.25]
    assert load("Three_Arm").name == "three-arm"


def test_any_number_may_be_an_expression(load_problem):
    text = (
        'model = "gaussian"\ntask = "top-k"\nk = "n - 1"\nmeans = ["a", "b", "0.1 + 0.2 - 0.3"]\n'
        'variances = "a^2"\n[start]\np = ["1/n", "1/n", "1/n"]\n'
        '[parameters]\nn = 3\na = 2\nb = "sqrt(a)"\n'
    )
    game = load_problem(text)
    assert game.means.tolist() == [2, 2**0.5, 0]
    assert game.variances.tolist() == [4, 4, 4]
    assert game.problem["means"] == ["a", "b", "0.1 + 0.2 - 0.3"]
    assert build(game.problem, {"a": 9}).means.tolist() == [9, 3, 0]
    assert load_problem(text, {"A": Fraction(9, 4)}).means.tolist() == [2.25, 1.5, 0]


def test_decimals_keep_every_digit_for_exact_work(load_problem):
    game = load_problem(f"{GAUSSIAN}[parameters]\na = 0.1\nb = 0.1000000000000000000001")
    exact = Parameters(game.problem["parameters"]).exact
    assert exact == {"a": sympy.Rational(1, 10), "b": sympy.Rational(10**21 + 1, 10**22)}


def test_parameters_reach_formulas():
    game = load("formula-concave", {"a": 2})
    assert game.D([0.5, 0.25, 0.25])[0] == pytest.approx(np.log(2.25), rel=1e-15)
    assert build(game.problem, {"a": 4}).D([0.5, 0.25, 0.25])[0] == pytest.approx(np.log(3.25))


def test_building_leaves_the_problem_alone():
    problem = {"Model": "matrix", "payoff": [["c", 1]], "parameters": {"c": 2}}
    before = copy.deepcopy(problem)
    assert build(problem, {"c": 3}).payoff.tolist() == [[3, 1]]
    assert problem == before


@pytest.mark.parametrize(
    "text, cause",
    [
        ("means = [1, 0]", "'model' is missing"),
        ('model = "gausian"', "did you mean 'gaussian'"),
        (f"{GAUSSIAN}varience = 1", "did you mean 'variances'"),
        (f"{GAUSSIAN}MEANS = [2, 1]", "'means' is given twice"),
        (f"{GAUSSIAN}theta = [1]", "does not take the key 'theta'"),
        (f"{GAUSSIAN}k = 2", "does not take the key 'k'"),
        (f'{GAUSSIAN}task = "top-k"', "needs the key 'k'"),
        (f'{GAUSSIAN}task = "top-k"\nk = true', "k is true"),
        (f'{GAUSSIAN}labels = "abc"', "list of names"),
        (f"{GAUSSIAN}header = 1", "true or false"),
        (f"{GAUSSIAN}start = [1, 0, 0]", "start must be a section"),
        (f"{GAUSSIAN}[start]\nq = [1]", r"Unknown key of \[start\] 'q'"),
        (f"{GAUSSIAN}[start]\np = [1, 0, 0]", "boundary"),
        (f"{GAUSSIAN}[start]\np = [1, 1, 1]", "off the simplex"),
        (f"{GAUSSIAN}[parameters]\nc = 1\nvariances = 4", r"move it above \[parameters\]"),
        (f"{GAUSSIAN}[parameters]\nc = nan", "parameter c is nan"),
        (f"{GAUSSIAN}[parameters]\nc = [1]", "parameter c must be one number"),
        (f'{GAUSSIAN}[parameters]\nc = "d"\nd = "c"', "parameter c"),
        (f'{GAUSSIAN}[parameters]\n"a b" = 1', "cannot name a parameter"),
        ('model = "linear"\narms = [[1]]', "needs the key 'theta'"),
        ('model = "poisson"\ntask = "half-spaces"', "'gaussian' or 'linear'"),
        ('model = "gaussian"\nmeans = [1, nan]', "nan at entry 2"),
        ('model = "gaussian"\nmeans = [1, 1, 0]', "arm 1.*arm 2"),
        ('model = "gaussian"\nmeans = [1, 2024-01-01]', "where a number is needed"),
        ('model = "gaussian"\nmeans = [1, {a = 1}]', "where a number is needed"),
        ('model = "gaussian"\nmeans = [1, "sqrt(-1)"]', "means, entry 2"),
        ('model = "gaussian"\nmeans = [1, "1/0"]', "means, entry 2"),
        ('model = "gaussian"\nmeans = [1, "__import__(\'os\')"]', "means, entry 2"),
        ('model = "matrix"\npayoff = [[1, 2], [3]]', "ragged: row 2"),
        ('model = "matrix"\npayoff = [[1, 2], [3, "x"]]', "payoff, row 2, column 2"),
        ('model = "matrix"\npayoff = [[["1"]]]', "is a list"),
        ("model = linear", "not valid TOML.*line 1.*'linear'.*quotes"),
        ("model = “linear”", "straight quotes"),
        ("k = 1\r\nmeans = [1, .5]\r\n", r"line 2.*'\.5]'; write a 0"),
        ("model =\u00a0'linear'", r"\\xa0"),
        ("header = True", "lower case"),
        ("means = [1, 2", "end of document"),
        pytest.param("a = " + "[" * 5000, "too deeply", id="nested"),
        pytest.param("#" * 2**23 + "\n", "limit of 8 MB", id="large"),
    ],
)
def test_errors_name_the_cause_in_one_line(load_problem, text, cause):
    with pytest.raises(ProblemError, match=cause) as error:
        load_problem(text)
    assert "\n" not in str(error.value)


def test_unknown_names_suggest_the_nearest():
    with pytest.raises(ProblemError, match="did you mean the example 'three-arm'"):
        load("three-arms")
    with pytest.raises(ProblemError, match="choose from c"):
        load("three-arm-c", {"length": 3})
    with pytest.raises(ProblemError, match=r"no \[parameters\]"):
        load("three-arm", {"c": 3})


def test_plain_numbers_need_no_sympy():
    code = "import sys, dynamics; dynamics.load('three-arm'); sys.exit('sympy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
