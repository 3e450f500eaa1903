"""`check` on many arms: which runs must locate F*, the enclosure, and progress."""

import time

import numpy as np
import pytest

from dynamics import bandit, progress, solve
from verification import check, report
from verification.conclusions import CheckContext, game_value
from verification.conclusions.budget import compute_work_budget
from verification.exact.forms import ExactForms, create_exact_forms
from verification.verdicts import Check

# With one close challenger, T* is about 8/0.02² = 20,000.
CLOSE_GAME = bandit([1, 0.98, *np.linspace(-1, 0, 28)])


def compute_brackets(smoothness):
    hypotheses = [Check("concavity", "proved", ""), Check("smoothness", smoothness, "")]
    budget = compute_work_budget(CLOSE_GAME, 1.0, hypotheses)
    context = CheckContext(CLOSE_GAME, CLOSE_GAME.start(), hypotheses, budget, 0, lambda: None)
    return context, list(game_value._generate_brackets(context))


def test_under_proved_hypotheses_only_the_first_run_must_locate_the_value():
    context, (first, *others) = compute_brackets("proved")
    assert first.width < 0.1 / 20_000
    assert [bracket.steps < first.steps for bracket in others] == [True, True]
    assert all(b.width <= max(b.states.V.max(), context.typical_V) / 100 for b in others)
    assert "2 other starts" in game_value.check_game_value(context).detail


def test_under_unproved_hypotheses_every_run_must_locate_the_value():
    assert [bracket.width < 0.1 / 20_000 for bracket in compute_brackets("holds")[1]] == [True] * 3


@pytest.mark.parametrize("model", ["gaussian", "bernoulli", "poisson", "exponential"])
@pytest.mark.parametrize("task", [{}, {"task": "threshold", "threshold": 0.5}])
def test_the_enclosure_away_from_the_optimum_equals_that_of_the_formulas(model, task):
    rng = np.random.default_rng(0)
    variances = {"variances": rng.uniform(0.5, 2, 4).round(2)} if model == "gaussian" else {}
    game = bandit(rng.uniform(0.1, 0.9, 4).round(3), model, **task, **variances)
    p, mu = rng.dirichlet(np.ones(4)), rng.dirichlet(np.ones(game.n_scenarios))
    forms = create_exact_forms(game)
    lower, upper = forms.enclose_value(p, mu)
    assert (lower, upper) == pytest.approx(ExactForms.enclose_value(forms, p, mu), rel=1e-14)
    assert lower < solve(game).value < upper


def test_a_stage_that_reports_nothing_still_shows_progress(monkeypatch, capsys):
    def wait_for_output(*arguments, **options):
        deadline = time.monotonic() + 30
        while "Checking" not in capsys.readouterr().err:
            assert time.monotonic() < deadline
            time.sleep(0.01)
        raise KeyboardInterrupt

    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.0)
    monkeypatch.setattr(report, "audit", wait_for_output)
    with pytest.raises(KeyboardInterrupt):
        check(CLOSE_GAME)
