"""The parser and the expansion, against Python's evaluation of the same text and against HiGHS."""

import itertools
import random
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

from dynamics import ProblemError
from dynamics.models.polyhedral.statements import feasibility
from dynamics.models.polyhedral.statements.feasibility import (
    FeasibleSystem,
    OperationCounter,
    create_inequality,
)
from dynamics.models.polyhedral.statements.logic import evaluate_statement
from dynamics.models.polyhedral.statements.reading import read_question


def read_gaussian(means=(0, 0, 0), **keys):
    return read_question({"model": "gaussian", "means": list(means), **keys})


def expand_first(question):
    return question.expand_alternative(question.find_correct_answers(question.space.origin)[0])


def list_labels(question):
    return question.create_polyhedra(expand_first(question))[1].labels


def contains_point(inequalities, point, is_closed):
    slacks = [(b - sum(c * point[v] for v, c in terms), s) for terms, b, s in inequalities]
    return all(slack > 0 or (slack == 0 and (is_closed or not s)) for slack, s in slacks)


def is_feasible_by_highs(inequalities, size):
    A = np.zeros((len(inequalities), size + 1))
    for row, (terms, _, is_strict) in zip(A, inequalities):
        row[[v for v, _ in terms]], row[-1] = [c for _, c in terms], is_strict
    bounds = [(None, None)] * size + [(0, 1)]
    result = linprog(-np.eye(size + 1)[-1], A, [row.bound for row in inequalities], bounds=bounds)
    return result.status == 0 and result.x[-1] > 1e-7


def generate_expression(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        return rng.choice(["m1", "m2", "m3", "m1", "m2", "m3", "1", "0"])
    a, b = generate_expression(rng, depth - 1), generate_expression(rng, depth - 1)
    return rng.choice(
        [f"min({a}, {b})", f"max({a}, {b})", f"abs({a})", f"{a} - ({b})", f"{a} + {b}", f"-2*{a}"]
    )


def generate_statement(rng, depth):
    if depth == 0 or rng.random() < 0.3:
        text = generate_expression(rng, 2)
        for _ in range(rng.choice([1, 1, 1, 2])):
            text += f" {rng.choice(['<', '<=', '>', '>=', '=='])} {generate_expression(rng, 1)}"
        return text
    a, b = generate_statement(rng, depth - 1), generate_statement(rng, depth - 1)
    return rng.choice([f"{a} and {b}", f"{a} or {b}", f"not {a}", f"not ({a} or {b})"])


@pytest.mark.parametrize("seed", range(4))
def test_the_expansion_agrees_with_python_at_grid_points_and_random_points(seed):
    rng = random.Random(seed)
    grid = list(itertools.product(range(-1, 2), repeat=3))
    for _ in range(40):
        answer, structure = generate_statement(rng, 2), generate_statement(rng, 1)
        question = read_gaussian(answers=[answer], structure=[structure])
        expansion = question.expand_alternative(question.answers.numbered[0])
        polyhedra = [expansion.shared + part.inequalities for part in expansion.polyhedra]
        code = compile(f"({structure}) and not ({answer})", "statement", "eval")
        generic = [
            [Fraction(rng.randint(-(10**9), 10**9), 3**18) for _ in "123"] for _ in range(20)
        ]
        for point in grid + generic:
            is_alternative = eval(code, dict(zip(("m1", "m2", "m3"), point)))
            # A dropped polyhedron is only known to be in the closure of those that are kept.
            assert is_alternative >= any(contains_point(rows, point, False) for rows in polyhedra)
            assert is_alternative <= any(contains_point(rows, point, True) for rows in polyhedra)


def test_no_kept_polyhedron_is_empty_or_inside_another():
    rng, checked_count = random.Random(0), 0
    while checked_count < 60:
        question = read_gaussian(answers=[generate_statement(rng, 2)])
        polyhedra = question.expand_alternative(question.answers.numbered[0]).polyhedra[:4]
        for inner, outer in itertools.permutations(polyhedra, 2):
            checked_count += 1
            exits = [
                [*inner.inequalities, row.reverse_direction(True)] for row in outer.inequalities
            ]
            assert any(is_feasible_by_highs(rows, 3) for rows in exits)


def test_feasibility_agrees_with_highs_on_degenerate_systems():
    rng, outcomes = random.Random(1), []
    for _ in range(150):
        rows = [
            create_inequality(
                {v: Fraction(rng.choice([-2, -1, 1, 1])) for v in rng.sample(range(4), k)},
                Fraction(rng.choice([-1, 0, 0, 0, 1])),
                rng.random() < 0.3,
            )
            for k in rng.choices([1, 2, 3], k=rng.randint(4, 11))
        ]
        system = FeasibleSystem([Fraction(1, 3)] * 4, [0] * 4, OperationCounter())
        half = system.add_inequalities(rows[:3])
        outcomes.append(bool(half and half.add_inequalities(rows[3:])))
        assert outcomes[-1] == is_feasible_by_highs(rows, 4)
    assert 30 < sum(outcomes) < 120


@pytest.mark.parametrize(
    "alternative, count",
    [
        ("m1 > 1 and m1 <= 1", 0),
        ("m1 >= 1 and m1 <= 1", 1),
        ("1 < m1 < 1 + 1e-40", 1),
        ("1 + 1e-40 <= m1 <= 1", 0),
        ("m1 >= 0.1 + 0.2 and m1 <= 0.3", 1),
        ("m1 > 1 or m1 + 1e-30*m2 > 1", 2),
        ("m1 > 2 or 2*m1 > 2", 1),
        ("(m1 >= 1 and m2 > 0) or m1 > 1", 1),
        ("(m1 > m2 > 1) or (m1 > 1 and m3 < 0) or m1 > 1 - 1e-30", 1),
    ],
)
def test_emptiness_and_containment_are_exact(alternative, count):
    assert len(expand_first(read_gaussian(answers=[f"not ({alternative})"])).polyhedra) == count


@pytest.mark.parametrize(
    "short, written",
    [
        ("lipschitz(m, 1)", "abs(m1 - m2) <= 1 and abs(m2 - m3) <= 1"),
        ("lipschitz(m, 1/2, [0, 6, 2])", "abs(m1 - m3) <= 1 and abs(m2 - m3) <= 2"),
        ("increasing(m)", "m1 <= m2 <= m3"),
        ("decreasing(m3, m1..m2)", "m3 >= m1 >= m2"),
        ("monotone(m)", "m1 <= m2 <= m3 or m1 >= m2 >= m3"),
        ("unimodal(m)", "not (m1 > m2 < m3)"),
        ("convex(m)", "m1 + m3 >= 2*m2"),
        ("concave(m, [0, 1, 3])", "2*m1 + m3 <= 3*m2"),
        ("bounded(m2...m3, -1, m1)", "-1 <= m2 <= m1 and -1 <= m3 <= m1"),
        ("mean(m) > sum(m1, m2) - max(m)", "m1 + m2 + m3 > 3*(m1 + m2 - max(m1, m2, m3))"),
        ("M1 ≥ −2^2/sqrt(16) AND m2 ≤ c", "m1 >= -1 and m2 <= 1"),
    ],
)
def test_a_short_form_means_its_written_form(short, written):
    (statement,) = read_gaussian(structure=[short], parameters={"b": 3, "c": "b/3"}).structure
    for point in itertools.product(range(-2, 3), repeat=3):
        expected = eval(written, dict(zip(("m1", "m2", "m3"), point)))
        assert evaluate_statement(statement, point) == expected


def test_correct_answers_are_found_for_any_instance():
    question = read_gaussian(answers=["m1 > 5", "argmin(m)", "whether(m2 < m3)"])
    correct = question.find_correct_answers(np.array([6.0, 2.0, 1.0]))
    assert [claim[:2] for claim in correct] == [((0,), "m1 > 5"), ((3,), "arm 3"), ((5,), "no")]
    (ranking,) = read_gaussian(answers=["ranking(m)"]).find_correct_answers(np.array([1, 3, 2.0]))
    assert ranking[:2] == ((1, 2, 0), "arm 2 > arm 3 > arm 1")


def test_scenarios_have_readable_labels():
    assert list_labels(read_gaussian([1, 2, 0], answers=["min(m1, m2) > 0.5*m3 + 0.25"])) == [
        "m1 <= 0.5*m3 + 0.25",
        "m2 <= 0.5*m3 + 0.25",
    ]
    unimodal = read_gaussian([1, 2, 0], structure=["unimodal(m)"], labels=["a", "b", "c"])
    assert list_labels(unimodal) == ["the mode is a and a beats b", "the mode is c and c beats b"]


def test_the_work_of_an_expansion_is_bounded(monkeypatch):
    monkeypatch.setattr(feasibility, "MAX_OPERATIONS", 20_000)
    with pytest.raises(ProblemError, match="limit of 20,000 exact operations"):
        expand_first(read_gaussian(range(30), structure=["unimodal(m)"]))


FUZZ_TOKENS = [
    "m1",
    "m2",
    "m3",
    "m4",
    "m",
    "m_1",
    "c",
    "theta1",
    "0",
    "1",
    "0.5",
    "1e308",
    "1e-308",
    "1e99",
    "(",
    ")",
    "(",
    ")",
    "[",
    "]",
    ",",
    ",",
    "+",
    "-",
    "*",
    "/",
    "^",
    "**",
    "<",
    "<=",
    ">",
    ">=",
    "==",
    "=",
    "!=",
    "..",
    "and",
    "or",
    "not",
    "min(",
    "max(",
    "abs(",
    "sum(",
    "mean(",
    "unimodal(",
    "lipschitz(",
    "convex(",
    "bounded(",
    "argmax(",
    "ranking(",
    "whether(",
    "best_feasible(",
    "sqrt(",
    "log(",
    "__import__",
    "'",
    '"',
    ";",
    "\\",
    "²",
    "٣",
    "\x00",
    "lambda",
]


@pytest.mark.parametrize("model", ["gaussian", "exponential", "logistic"])
def test_fuzzed_text_is_expanded_or_refused(model):
    rng, accepted_count = random.Random(model), 0
    keys = {"arms": [[1, 0], [0, 1], [1, 1]], "theta": [1, 2]}
    keys = (keys if model == "logistic" else {"means": [1, 2, 3]}) | {"parameters": {"c": 2}}
    starts = [
        "lipschitz( m , c , [ 0 , 1 , 3 ] )",
        "argmax( m1 , min( m2 .. m3 ) )",
        "m1 / c < 2 ^ c",
    ]
    for _ in range(700):
        tokens = rng.choice([*starts, generate_statement(rng, 1)]).split()
        for _ in range(rng.randint(0, 3)):
            index = rng.randrange(len(tokens) + 1)
            tokens[index : index + rng.randint(0, 1)] = rng.choices(
                FUZZ_TOKENS, k=rng.randint(0, 2)
            )
        try:
            question = read_question({"model": model, "answers": [" ".join(tokens)], **keys})
            for claim in question.answers.numbered[:1]:
                question.create_polyhedra(question.expand_alternative(claim))
            accepted_count += 1
        except ProblemError as error:
            assert "\n" not in str(error) and str(error).endswith(".")
    assert 50 < accepted_count < 650


def test_a_statement_never_runs_code(tmp_path):
    with pytest.raises(ProblemError):
        read_gaussian(answers=[f"open({str(tmp_path / 'created')!r}, 'w') > 0"])
    assert not any(tmp_path.iterdir())
