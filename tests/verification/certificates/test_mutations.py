"""No change to a certificate gets a false claim accepted."""

import json
import math
import random
from contextlib import suppress
from copy import deepcopy
from fractions import Fraction

import numpy as np
import pytest

import fwsp
from verification.certificates.checker.arithmetic import apply_function, get_lower, get_upper
from verification.certificates.checker.claims import check_certificate
from verification.certificates.checker.concavity import derive_concavity
from verification.certificates.checker.formulas import FormulaModel

PROBLEMS = [
    {"model": "linear", "arms": [[1, 0], [0, 1], [-2, 0]], "theta": [1, 0]},
    {"model": "bernoulli", "means": [0.6, 0.4, 0.1]},
    {"model": "exponential", "means": [3, 1], "task": "threshold", "threshold": 2},
    {"model": "gaussian", "means": [1, 0.9], "task": "epsilon-best-arm", "epsilon": 0.5},
    {"model": "gaussian", "means": [[1, 0], [-1, -2]], "task": "pareto"},
    {
        "model": "poisson",
        "means": [2, 1, 3],
        "answers": ["max(m1, m3) > m2"],
        "structure": ["m1 <= m3"],
    },
    {"model": "exponential", "means": [2, 1], "task": "epsilon-best-arm", "epsilon": 0.5},
    {"model": "matrix", "payoff": [[2, 0], [0, 1]]},
    {"model": "formula", "n_arms": 2, "scenarios": ["sqrt(p1)", "2*p2"]},
]


def create_content(problem, witness=None):
    certificate = fwsp.certify_game(fwsp.build(problem), conjecture=witness)
    content = {"format_version": 1, "problem": certificate.problem, "claims": certificate.claims}
    assert is_accepted(content)
    return content


def is_accepted(content):
    with suppress(Exception):
        return bool(check_certificate(json.dumps(content)))
    return False


def list_mutants(value):
    """Yield each copy of a JSON value with one entry deleted, added or replaced."""
    yield from ("0", "-1", 2, None, math.nan, "1e9", [], {})
    if isinstance(value, dict):
        yield value | {"unknown": 1}
        for key, entry in value.items():
            yield {other: value[other] for other in value if other != key}
            yield from (value | {key: mutant} for mutant in list_mutants(entry))
    elif isinstance(value, list):
        yield value + value[:1]
        for index, entry in enumerate(value):
            yield value[:index] + value[index + 1 :]
            yield from ([*value[:index], x, *value[index + 1 :]] for x in list_mutants(entry))
    else:
        with suppress(ValueError):
            yield from (str(Fraction(value) * Fraction(x)) for x in ("-1", "0.999", "1.001"))


@pytest.mark.parametrize("problem", PROBLEMS)
def test_no_proof_supports_a_false_bound(problem):
    content = create_content(problem)
    *premises, claim = content["claims"]
    false_bounds = (
        {"lower": str(Fraction(claim["upper"]) + Fraction(1, 10**12)), "upper": "1e9"},
        {"upper": str(Fraction(claim["lower"]) - Fraction(1, 10**12)), "lower": "-1e9"},
    )
    for proofs in list_mutants({key: claim[key] for key in claim if key not in false_bounds[0]}):
        for bounds in false_bounds if isinstance(proofs, dict) else ():
            assert not is_accepted(content | {"claims": [*premises, proofs | bounds]})


@pytest.mark.parametrize("problem", PROBLEMS)
def test_accepted_bracket_is_true_of_a_changed_problem(problem):
    content = create_content(problem)
    lower, upper = (Fraction(content["claims"][-1][key]) for key in ("lower", "upper"))
    for mutant in list_mutants(content["problem"]):
        if is_accepted(content | {"problem": mutant}):
            assert lower - 1e-13 <= fwsp.solve(fwsp.build(mutant)).value <= upper + 1e-13


def test_omitted_scenario_or_answer_is_rejected():
    content = create_content(PROBLEMS[3])
    omitted = deepcopy(content)
    del omitted["claims"][0]["witnesses"]["2"]
    assert not is_accepted(omitted)
    assert not is_accepted(content | {"problem": content["problem"] | {"answer": 2}})
    content = create_content(PROBLEMS[1])
    content["claims"][0]["proof"]["cases"].pop()
    assert not is_accepted(content)


def test_malformed_file_is_rejected():
    content = create_content(PROBLEMS[-1])
    assert not is_accepted(content | {"claims": content["claims"][1:]})
    assert not is_accepted(content | {"format_version": True})
    assert not is_accepted(content | {"note": "F* = 7"})
    steps = content["claims"][0]["steps"]
    for mutant in list_mutants(steps):
        assert is_accepted(content | {"claims": [{"kind": "concavity", "steps": mutant}]}) == (
            mutant == steps
        )
    with pytest.raises(ValueError, match="duplicate"):
        check_certificate('{"claims": [], ' + json.dumps(content)[1:])
    with pytest.raises(ValueError, match="unexpected '__import__'"):
        FormulaModel(content["problem"] | {"scenarios": ["__import__('math').pi"]})


def test_no_proof_refutes_a_theorem():
    witness = {"conjecture": "d(gap) <= 0", "p": [0.4, 0.31, 0.29], "mu": [0.6, 0.4]}
    content = create_content({"model": "gaussian", "means": [1, 0, 0]}, witness)
    claim = content["claims"][-1] | {"conjecture": "0 <= gap <= V <= -d(V)"}
    mutants = [claim | {key: x} for key in ("step", "mu") for x in list_mutants(claim[key])]
    mutants += [claim | {"responses": [q] * 3} for q in (claim["p"], ["0.98", "0.01", "0.01"])]
    assert not any(is_accepted(content | {"claims": [x]}) for x in (claim, *mutants))
    content = create_content({"model": "formula", "n_arms": 2, "scenarios": ["p1^2"]})
    content["problem"]["scenarios"] = ["p1"]
    assert not any(is_accepted(content | {"claims": x}) for x in list_mutants(content["claims"]))


def create_formula(rng, depth):
    if not depth or rng.random() < 0.2:
        return rng.choice(
            ["p1", "p2", "p3", "2", "(p1 + p2)", "(p2 + 3*p3)", "(p1 - p3)", "(1 + p2)"]
        )
    templates = (
        "(A+B) (A-B) (A*B) (A/B) (A*B/C) (1/A) sqrt(A) A^2 A^(-1/2) A^3 2^A exp(A) log(A) (-A)"
    )
    text = rng.choice([*templates.split(), "min(A,B)", "max(A,B)", "abs(A)", "(1+erf(A))"])
    return "(" + "".join(create_formula(rng, depth - 1) if c in "ABC" else c for c in text) + ")"


def test_composition_rules_accept_only_concave_formulas(formula_count=1500):
    rng, accepted_count = random.Random(0), 0
    ends = np.random.default_rng(0).dirichlet([0.7] * 3, (2, 200))
    functions = {name: getattr(np, name) for name in ("sqrt", "exp", "log", "abs")}
    functions |= {"min": np.minimum, "max": np.maximum, "erf": np.vectorize(math.erf)}
    for _ in range(formula_count):
        text = create_formula(rng, rng.randint(1, 3))
        try:
            derive_concavity(FormulaModel({"model": "formula", "n_arms": 3, "scenarios": [text]}))
        except (ValueError, ArithmeticError):
            continue
        accepted_count += 1
        with np.errstate(all="ignore"):
            a, b, middle = (
                eval(text.replace("^", "**"), functions | dict(zip(("p1", "p2", "p3"), p.T)))
                for p in (*ends, ends.mean(axis=0))
            )
            assert not np.any(a + b - 2 * middle > 1e-9 * (1 + abs(a) + abs(b))), text
            assert not np.isnan(np.array(middle, dtype=float)).any(), text
    assert accepted_count > formula_count / 5


@pytest.mark.parametrize("name", ["exp", "log", "erf"])
@pytest.mark.parametrize("argument", ["1/3", "5/2", "119/10", "13"])
def test_interval_contains_the_value(name, argument):
    import sympy

    value = apply_function(name, Fraction(argument))
    expected = Fraction(str(getattr(sympy, name)(sympy.Rational(argument)).evalf(90)))
    assert (
        get_lower(value) <= expected <= get_upper(value) <= get_lower(value) + Fraction(1, 10**40)
    )
