"""Each claim on learning holds, and stops holding when any one of its learners is replaced."""

from dataclasses import replace

import pytest

from dynamics import learn, load
from dynamics.storage import load_result, save
from fwsp.cli.json_encoding import encode_json
from paper_repro import get_declared_claims
from paper_repro.claims import ClaimSettings
from paper_repro.learning import algorithm_1, published, studies
from paper_repro.learning import poster_experiments as poster

CLAIMS = {
    name: claim
    for name, claim in get_declared_claims().items()
    if "learn" in claim.evaluate.__module__
}
# For each claim, a learner (with its options) and the substitutes that must be rejected.
SUBSTITUTES = {
    "algorithm-1": {"fwsp": "uniform lingame"},
    "thompson-and-top-two": {"thompson": "uniform lingame", "top-two": "uniform lingame"},
    "top-two-balance": {"top-two": "uniform lingame oracle"},
    "footnote-1": {"top-two beta=0": "uniform lingame"},
    "algorithm-1-skeptic": {"fwsp": "uniform lingame", "fwsp keyed_by=position": "uniform lingame"},
    "algorithm-1-resampling": {"fwsp": "uniform thompson"},
    "peps-exponent": {"peps": "uniform lingame thompson", "thompson": "uniform lingame"},
    "peps-design": {"peps": "uniform lingame"},
    "poster-exponent": {"peps": "uniform thompson"},
    "poster-pull": {"peps": "uniform thompson", "peps pull=greedy": "thompson peps"},
    "poster-rate": dict.fromkeys(
        ("peps", "peps eta=0.00316", "peps eta=0.31623"), "uniform lingame"
    ),
    "poster-hard-instance": {
        "peps": "uniform lingame",
        "thompson": "uniform",
        "lingame": "uniform",
        "uniform": "lingame",
    },
    "poster-top-k": {
        "peps": "uniform lingame thompson",
        "thompson": "uniform",
        "lingame": "uniform",
    },
    "published-stopping-times": {"track-and-stop": "uniform", "lingame": "uniform"},
}
STUDY_CACHE = {}


@pytest.fixture
def evaluate_claim(monkeypatch):
    def evaluate(name, replaced=None, substitute=None):
        def run_study(game, learner, rounds, run_count, seed, options=None, **keywords):
            if " ".join([learner, *(f"{k}={v}" for k, v in (options or {}).items())]) == replaced:
                learner, options = substitute, None
            # The long studies pass with half of their replications.
            run_count //= 2 if run_count <= 32 else 1
            key = repr((game.problem, learner, rounds, run_count, options or {}, keywords))
            if key not in STUDY_CACHE:
                STUDY_CACHE[key] = learn(
                    game, learner, rounds, run_count, seed, options=options, **keywords
                )
            return STUDY_CACHE[key]

        for module in (algorithm_1, poster, published, studies):
            monkeypatch.setattr(module, "learn", run_study)
        studies.get_study.cache_clear()
        return CLAIMS[name](ClaimSettings())

    yield evaluate
    studies.get_study.cache_clear()


@pytest.mark.parametrize("name", CLAIMS)
def test_the_claim_holds_and_rejects_each_substitute(name, evaluate_claim, tmp_path):
    outcome = evaluate_claim(name)
    assert outcome.verdict == "holds", outcome.computed
    assert encode_json(load_result(save(outcome, tmp_path / "outcome.fwsp"))) == encode_json(
        outcome
    )
    verdicts = {
        (learner, substitute): evaluate_claim(name, learner, substitute).verdict
        for learner, substitutes in SUBSTITUTES[name].items()
        for substitute in substitutes.split()
    }
    assert verdicts == dict.fromkeys(verdicts, "inconclusive")


@pytest.mark.parametrize(
    ("name", "learner", "substitute", "condition"),
    [
        ("poster-hard-instance", "peps", "uniform", "peps is correct in over 96%"),
        ("poster-hard-instance", "peps", "lingame", "peps is more efficient than lingame"),
        ("poster-hard-instance", "thompson", "uniform", "thompson is correct in under 90%"),
        ("poster-top-k", "peps", "thompson", "peps has a lower posterior error"),
    ],
)
def test_the_unmet_condition_is_named(name, learner, substitute, condition, evaluate_claim):
    assert f"not shown that {condition}" in evaluate_claim(name, learner, substitute).computed


def test_the_published_lingame_is_matched_without_optimism(evaluate_claim):
    facts = evaluate_claim("poster-hard-instance").facts
    for accuracy in (90, 95, 99):
        assert facts[f"lingame (optimism=0) at {accuracy}%"].endswith("agrees")


def test_runs_that_never_stop_match_no_published_stopping_time(monkeypatch):
    def run_study(game, learner, rounds, run_count, seed, at, **keywords):
        return learn(game, "uniform", 20, 4, seed, **keywords)

    monkeypatch.setattr(published, "learn", run_study)
    assert CLAIMS["published-stopping-times"](ClaimSettings()).computed.startswith("0 of 3")


def test_a_difference_from_a_published_value_is_reported():
    oracle = learn(load("soare"), "oracle", 800, 300, at=[100, 766])
    facts, sentence = poster._compare_with_published(
        {"oracle": oracle}, {"oracle": {0.9: 766, 0.95: 100}}
    )
    assert facts.pop(poster.DIFFERENCES) == "oracle at 95%"
    assert [fact.split()[-1] for fact in facts.values()] == ["agrees", "differs"]
    assert sentence == "our results differ from the published oracle at 95%"
    assert poster._satisfies_oracle_bounds(oracle)
    assert not poster._satisfies_oracle_bounds(replace(oracle, wrong=~oracle.wrong))
