"""The theorem of the PEPS poster, with an erratum and clarifications."""

import math

import numpy as np

from dynamics.learning.intervals import estimate_mean
from dynamics.learning.study import Study
from dynamics.results import format_vector
from paper_repro.claims import ClaimSettings, Evaluation, PlotCall, claim
from paper_repro.learning.studies import (
    CONFIDENCE,
    ROUNDS,
    compute_uniform_efficiency,
    describe_study,
    format_estimate,
    get_study,
)


def _run_long_study(settings: ClaimSettings, algorithm: str) -> Study:
    """Run Soare's instance until T·F* is in the hundreds, so that the exponent is accurate."""
    return get_study(settings, "soare", algorithm, settings.select_size(5 * 10**5, 2 * 10**6))


def _is_exponent_near(study: Study, rate: float, tolerance: float) -> bool:
    _, low, high = study.final("exponent", CONFIDENCE)
    return bool((1 - tolerance) * rate < low and high < (1 + tolerance) * rate)


@claim(
    "peps-exponent",
    "PEPS poster, theorem",
    "PEPS's posterior error falls at the optimal rate, and Thompson sampling's does not.",
    claimed="exponent/F* = 1 for PEPS",
)
def _evaluate_peps_exponent(settings: ClaimSettings) -> Evaluation:
    pairs = {
        "three-arm": [get_study(settings, "three-arm", name) for name in ("peps", "thompson")],
        "soare": [_run_long_study(settings, name) for name in ("peps", "thompson")],
    }
    ratios = {
        f"{study.algorithm} on {problem}": format_estimate(
            study.final("exponent", CONFIDENCE), scale=1 / study.value
        )
        for problem, pair in pairs.items()
        for study in pair
    }
    is_established = all(
        _is_exponent_near(peps, peps.value, 0.15)
        and peps.final("efficiency", CONFIDENCE).low > 0.99
        and thompson.final("exponent", CONFIDENCE).high < 0.1 * thompson.value
        for peps, thompson in pairs.values()
    )
    return Evaluation.from_limit(
        is_established,
        "exponent/F*: " + "; ".join(f"{k} {ratio}" for k, ratio in ratios.items() if "soare" in k),
        "On both instances, the test requires that PEPS's interval lie within 15% of F*, and "
        "Thompson sampling's below F*/10. It also requires that PEPS's efficiency, which has the "
        "same limit as exponent/F* and far less noise, exceed 0.99. "
        f"{describe_study(pairs['soare'][0])} Those on three-arm have {ROUNDS:,} rounds. Here "
        "PEPS has AdaHedge's rate and an unbounded Θ, where the theorem has a fixed rate and a "
        "bounded Θ.",
        ratios,
        {f"exponent-{name}": PlotCall("plot_curves", (pairs[name], "exponent")) for name in pairs},
    )


@claim(
    "peps-design",
    "PEPS poster, key ideas",
    "On Soare's instance, the average of PEPS's weights λ tends to the optimal allocation.",
    claimed="the average of λ is p*",
)
def _evaluate_peps_design(settings: ClaimSettings) -> Evaluation:
    study = _run_long_study(settings, "peps")
    _, low, high = estimate_mean(study.designs, CONFIDENCE, 0, 1)
    distance = np.abs([low - study.optimum, high - study.optimum]).max()
    return Evaluation.from_limit(
        distance < 0.01,
        f"{format_vector(study.design, 3)}, against p* = {format_vector(study.optimum, 3)}",
        "The test requires that each weight's interval lie within 0.01 of p*. "
        f"{describe_study(study)}",
        figures={"peps-design": PlotCall("plot_pulls", (study,))},
    )


@claim(
    "poster-exponent",
    "PEPS poster, theorem",
    "The exponent is τ*/2 = F*: a factor ½ is missing from τ* and from the posterior's density. "
    "The poster's algorithm draws from the Gaussian that has it, and the rate is still optimal.",
    claimed="exponent/τ* = 1",
    kind="erratum",
)
def _evaluate_poster_exponent(settings: ClaimSettings) -> Evaluation:
    study = get_study(settings, "three-arm", "peps")
    return Evaluation.from_limit(
        _is_exponent_near(study, study.value, 0.02),
        "exponent/τ* = "
        f"{format_estimate(study.final('exponent', CONFIDENCE), scale=0.5 / study.value)}",
        "On the three-arm example τ* = 4/9. The test requires that the interval lie within 2% of "
        "τ*/2. " + describe_study(study),
        figures={"poster-exponent": PlotCall("plot_curves", (study, "exponent"))},
    )


@claim(
    "poster-pull",
    "PEPS poster, algorithm",
    "The poster gives two rules for choosing an arm. Sampling from λ approaches the optimum, "
    "while the greedy rule stalls like vanilla Frank–Wolfe.",
    claimed="draw from λ, or pull greedily",
    kind="clarification",
)
def _evaluate_poster_pull(settings: ClaimSettings) -> Evaluation:
    sampled = get_study(settings, "nine-ties", "peps")
    greedy = get_study(settings, "nine-ties", "peps", pull="greedy")
    sampled_efficiency, greedy_efficiency = (
        study.final("efficiency", CONFIDENCE) for study in (sampled, greedy)
    )
    return Evaluation.from_limit(
        sampled_efficiency.low > 0.9
        and greedy_efficiency.low > 0.78
        and greedy_efficiency.high < 0.82,
        f"efficiency {format_estimate(sampled_efficiency)} drawn, "
        f"{format_estimate(greedy_efficiency)} greedy",
        "The means are 1 and nine zeros. Equal weights, where the greedy rule stalls, have "
        "efficiency 4/5. The test requires an interval within 0.02 of that with the greedy rule, "
        f"and above 0.9 with draws from λ. {describe_study(sampled)}",
        {"Average of λ": sampled.design.tolist(), "p*": sampled.optimum.tolist()},
        {"poster-pull": PlotCall("plot_curves", ([sampled, greedy],))},
    )


@claim(
    "poster-rate",
    "PEPS poster, theorem",
    "The theorem does not specify the constant in the learning rate η, and at a practical "
    "horizon it matters. AdaHedge, which the authors' experiments use, needs no such constant.",
    claimed="η = O(1/√T)",
    kind="clarification",
)
def _evaluate_poster_rate(settings: ClaimSettings) -> Evaluation:
    studies = {
        f"η = {c}/√T": get_study(settings, "soare", "peps", eta=round(c / math.sqrt(ROUNDS), 5))
        for c in (1, 100)
    } | {"AdaHedge": get_study(settings, "soare", "peps")}
    efficiencies = {name: study.final("efficiency", CONFIDENCE) for name, study in studies.items()}
    small, large, adaptive = efficiencies.values()
    uniform = compute_uniform_efficiency(studies["AdaHedge"])
    is_slow = uniform < small.low and small.high < 0.75
    return Evaluation.from_limit(
        is_slow and large.low > 0.95 and adaptive.low > 0.95,
        "efficiency "
        + ", ".join(
            f"{format_estimate(estimate)} with {name}" for name, estimate in efficiencies.items()
        ),
        f"On Soare's instance. The test requires an efficiency between {uniform:.3f}, the "
        "efficiency of uniform sampling, and 0.75 with the small constant, and over 0.95 "
        "otherwise. The theorem is "
        "about a limit, which this does not contradict. " + describe_study(studies["AdaHedge"]),
        figures={"poster-rate": PlotCall("plot_curves", (list(studies.values()),))},
    )
