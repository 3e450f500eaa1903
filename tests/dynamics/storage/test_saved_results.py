import io
import json
import math
import zipfile
from dataclasses import fields, is_dataclass
from fractions import Fraction

import numpy as np
import pytest
import sympy

import figures
from dynamics import ProblemError, compare, function_game, integrate, iterate, learn, load, solve
from dynamics.games.game import Game
from dynamics.storage import archive, load_result, save, write_atomically
from figures.files import get_columns
from verification import Check, check, derive, sweep


def load_three_arm():
    return load("three-arm")


RESULTS = {
    "path": lambda: integrate(load_three_arm(), 3),
    "arrived path": lambda: integrate(load("gaussian-3"), 30, at=[30, 1]),
    "run": lambda: iterate(load("rock-paper-scissors"), 1000, seed=1),
    "comparison": lambda: compare(iterate(load_three_arm(), 100), integrate(load_three_arm(), 3)),
    "solution": lambda: solve(load("three-arm-c", {"c": "5/3"})),
    "study": lambda: learn(load_three_arm(), "uniform", 50, 3, delta=0.1),
    "sweep": lambda: sweep(load("three-arm-c"), {"c": [-1, 2]}, checks=False),
    "report": lambda: check(load_three_arm()),
    "refutation": lambda: check(load("formula-convex")),
    "derivation": lambda: derive(load_three_arm()),
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "result.fwsp"


def assert_deep_equal(actual, expected):
    if isinstance(expected, Game):
        assert (actual.name, actual.arm_labels) == (expected.name, expected.arm_labels)
        p = expected.start()[0]
        assert actual.D(p) == pytest.approx(expected.D(p), rel=1e-14, abs=1e-16)
    elif is_dataclass(expected):
        assert type(actual) is type(expected)
        for field in fields(expected):
            assert_deep_equal(getattr(actual, field.name), getattr(expected, field.name))
    elif isinstance(expected, dict):
        assert_deep_equal(list(actual.items()), list(expected.items()))
    elif isinstance(expected, (list, tuple)):
        assert (type(actual), len(actual)) == (type(expected), len(expected))
        for pair in zip(actual, expected):
            assert_deep_equal(*pair)
    elif isinstance(expected, (np.ndarray, float)):
        np.testing.assert_array_equal(actual, expected, strict=True)
    else:
        assert actual == expected


def replace_member(file, name, change):
    with zipfile.ZipFile(file) as old:
        members = {member: old.read(member) for member in old.namelist()}
    with zipfile.ZipFile(file, "w") as new:
        for member, content in members.items():
            new.writestr(member, change(content) if member == name else content)


def create_check(value):
    return Check("name", "holds", "detail", evidence={"value": value})


@pytest.mark.parametrize("kind", RESULTS)
def test_each_result_survives_a_round_trip(file, kind):
    result = RESULTS[kind]()
    loaded = load_result(save(result, file))
    assert_deep_equal(loaded, result)
    assert_deep_equal(loaded.as_dict(), result.as_dict())
    assert loaded.summary() == result.summary()


def test_a_loaded_path_is_not_recomputed_and_still_interpolates(file):
    path = integrate(load_three_arm(), 3)
    assert not {"gap", "error"} & vars(load_result(save(path, file))).keys()
    path.as_dict()
    loaded = load_result(save(path, file))
    assert {"V", "gap", "error"} <= vars(loaded).keys()
    assert_deep_equal(loaded(2.345), path(2.345))
    assert_deep_equal(
        get_columns(figures.plot_lyapunov(loaded)), get_columns(figures.plot_lyapunov(path))
    )


def test_shared_parts_stay_shared(file):
    game = load_three_arm()
    first, second = load_result(save([solve(game), iterate(game, 10)], file))
    assert first.game is second.game


def test_a_function_is_omitted_but_its_results_are_kept(file):
    game = function_game(lambda p: [p[0], 2 * p[1]], 2, labels=["a", "b"])
    run = iterate(game, 30)
    loaded = load_result(save(run, file))
    assert_deep_equal(loaded.as_dict(), run.as_dict())
    assert loaded.game.arm_labels == ["a", "b"]
    with pytest.raises(ProblemError, match="Python function"):
        loaded.game.D([0.5, 0.5])


def test_primitive_values_and_expressions_survive_a_round_trip(file):
    x, c = sympy.Symbol("x"), sympy.Symbol("c", positive=True)
    values = [
        *(math.inf, -math.inf, math.nan, 0.1, 10**30, Fraction(1, 3), "é\n", None, True),
        *({1: (2, [3])}, {"object": 0}, np.array(["a", "bc"]), np.zeros((0, 3), np.int32)),
        *(sympy.Rational(3, 2) - sympy.sqrt(2), sympy.oo, -sympy.oo, sympy.true, sympy.E),
        *(sympy.Float("0.1", 40), sympy.CRootOf(x**5 - x - 1, 0), sympy.Symbol("open('x')")),
        *(sympy.Eq(x, sympy.log(c)), sympy.And(c > 1, c <= 3), sympy.Max(x, c) * sympy.erf(x)),
        *(sympy.Piecewise((x, x > 0), (c, True)), sympy.Matrix([[x, 1], [0, c]])),
    ]
    assert_deep_equal(load_result(save(create_check(values), file)).evidence["value"], values)


@pytest.mark.parametrize("value", [print, np.array([None]), sympy.gamma(sympy.Symbol("x"))])
def test_a_failed_save_leaves_the_old_file(file, value):
    save(create_check(1), file)
    with pytest.raises(ProblemError, match="cannot be saved"):
        save(create_check(value), file)
    assert load_result(file).evidence == {"value": 1}


def test_an_interrupted_write_leaves_no_temporary_file(file):
    file.write_text("old")
    with pytest.raises(KeyboardInterrupt), write_atomically(file) as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert [each.read_text() for each in file.parent.iterdir()] == ["old"]


@pytest.mark.parametrize(
    "old, new, cause",
    [
        (b'"version": 1', b'"version": 2', "version 2 of the format"),
        (b'"check"', b'"pathlib.Path"', "unknown kind"),
        (b'"detail": ', b'"other": ', "damaged"),
        (b'["Rational"', b'["sympify"', "damaged"),
        (b"fwsp-result", b"other", "another name"),
    ],
)
def test_a_foreign_document_is_refused(file, old, new, cause):
    save(create_check(sympy.Integer(2)), file)
    replace_member(file, "result.json", lambda content: content.replace(old, new))
    with pytest.raises(ProblemError, match=cause):
        load_result(file)


def test_pickles_and_damage_are_refused(file, monkeypatch):
    pickled = io.BytesIO()
    np.save(pickled, np.array([None]))
    original = save(create_check(np.full(50, 1.5)), file).read_bytes()
    for change in (lambda _: pickled.getvalue(), lambda content: content[:-8]):
        file.write_bytes(original)
        replace_member(file, "0.npy", change)
        with pytest.raises(ProblemError, match="damaged"):
            load_result(file)
    flag = original.index(b"PK\x01\x02") + 8
    encrypted = original[:flag] + b"\x01" + original[flag + 1 :]
    for content in (b"", encrypted, original[:-30], original.replace(b"\xf8?", b"\xf9?", 1)):
        file.write_bytes(content)
        with pytest.raises(ProblemError, match="damaged"):
            load_result(file)
    file.write_bytes(original)
    monkeypatch.setattr(archive, "MAX_BYTES", 100)
    with pytest.raises(ProblemError, match="limit"):
        load_result(file)


def test_numpy_and_json_alone_can_read_the_file(file):
    with np.load(save(solve(load_three_arm()), file)) as saved:
        document = json.loads(saved["result.json"])
        solution = document["objects"][document["result"]["object"]]
        p = saved[str(solution["fields"]["p"]["array"])]
    assert solution["kind"] == "solution"
    assert p == pytest.approx([0, 2 / 3, 1 / 3], abs=1e-9)
