"""The FWSP paper's claims on Algorithm 1, Thompson sampling and top-two sampling."""

import math

import numpy as np

from dynamics import learn
from dynamics.learning.intervals import estimate_mean
from dynamics.results import format_vector
from paper_repro.case_study import PAPER_OPTIMUM
from paper_repro.claims import ClaimSettings, Evaluation, PlotCall, claim
from paper_repro.instances import load_example
from paper_repro.learning.studies import (
    CONFIDENCE,
    compute_uniform_efficiency,
    describe_study,
    format_estimate,
    get_study,
)


@claim(
    "algorithm-1",
    "FWSP, Algorithm 1",
    "On the three-arm example Algorithm 1 learns the optimal allocation. The abstract derives "
    "this limit for FWSP with θ known, and states no theorem for Algorithm 1.",
    claimed="(0, 2/3, 1/3)",
)
def _evaluate_algorithm_1(settings: ClaimSettings) -> Evaluation:
    study = get_study(settings, "three-arm", "fwsp")
    _, low, high = study.final("allocation", CONFIDENCE)
    distance = np.abs([low, high] - np.array(PAPER_OPTIMUM, dtype=float)).max()
    return Evaluation.from_limit(
        distance < 0.002,
        format_vector(study.allocation, 4),
        "The test requires that each weight's interval lie within 0.002 of p*. "
        f"{describe_study(study)}",
        {"Furthest end of an interval from p*": distance, "Efficiency": study.efficiency},
        {"algorithm-1-pulls": PlotCall("plot_pulls", (study,))},
    )


@claim(
    "thompson-and-top-two",
    "FWSP, case study",
    "On the three-arm example Thompson sampling and top-two pull arm 1 too often to be optimal.",
    claimed="efficiency below 1",
)
def _evaluate_thompson_and_top_two(settings: ClaimSettings) -> Evaluation:
    fwsp_study, *baselines = (
        get_study(settings, "three-arm", a) for a in ("fwsp", "thompson", "top-two")
    )
    efficiency = {study.algorithm: study.final("efficiency", CONFIDENCE) for study in baselines}
    oversamples_first_arm = all(
        study.final("allocation", CONFIDENCE).low[0] > 0.4 for study in baselines
    )
    return Evaluation.from_limit(
        oversamples_first_arm and all(estimate.high < 0.6 for estimate in efficiency.values()),
        "; ".join(f"{name} {format_estimate(estimate)}" for name, estimate in efficiency.items()),
        "The test requires over 40% of the pulls on arm 1 and an efficiency below 0.6. Equal "
        "weights on arms 1 and 2, the limit of top-two, have efficiency 9/16. "
        f"{describe_study(fwsp_study)}",
        {f"Allocation of {study.algorithm}": study.allocation.tolist() for study in baselines},
        {"three-arm-efficiency": PlotCall("plot_curves", ([fwsp_study, *baselines],))},
    )


@claim(
    "top-two-balance",
    "FWSP, after equation (1)",
    "On unstructured arms, top-two sampling gives the best arm the weight β = ½, and gathers equal "
    "evidence against each challenger.",
    claimed="D(allocation, x) is the same for all x",
)
def _evaluate_top_two_balance(settings: ClaimSettings) -> Evaluation:
    study = get_study(settings, "five-arm", "top-two")
    evidence = np.array([study.game.D(counts) for counts in study.counts[:, -1]])
    mean, low, high = estimate_mean(
        evidence / evidence.mean(axis=1, keepdims=True), CONFIDENCE, 0, math.inf
    )
    _, weight_low, weight_high = study.final("allocation", CONFIDENCE)
    leader_has_half = weight_low[0] > 0.49 and weight_high[0] < 0.51
    return Evaluation.from_limit(
        low.min() > 0.8 and high.max() < 1.2 and leader_has_half,
        f"each D divided by the mean D: {format_vector(mean, 3)}",
        "The means are (1, 0.7, 0.6, 0.5, 0.4), where equal weights give values of D that differ "
        "fourfold. The test requires that each interval lie within 20% of 1, and that of the best "
        f"arm's weight within 0.01 of β. {describe_study(study)}",
        figures={"top-two-balance": PlotCall("plot_pulls", (study,))},
    )


@claim(
    "footnote-1",
    "FWSP, footnote 1",
    "Even with β = p₁* = 0, top-two tends to (0, 1, 0). It does so slowly, so the trend is tested.",
    claimed="(0, 1, 0)",
    kind="clarification",
)
def _evaluate_footnote_1(settings: ClaimSettings) -> Evaluation:
    decades = 10 ** np.arange(3, settings.select_size(6, 7))
    at = np.union1d(np.geomspace(3, decades[-1], 40).round(), decades)
    run_count, options = settings.select_size(32, 256), {"beta": 0}
    game = load_example("three-arm")
    study = learn(game, "top-two", decades[-1], run_count, settings.seed, options=options, at=at)
    t, mean, low, high = (
        part[np.isin(at, decades)] for part in study.curve("allocation", CONFIDENCE)
    )
    is_decreasing = (1 - low[1:, 1] < 1 - high[:-1, 1]).all()
    slope = np.polyfit(np.log(t), np.log(1 - mean[:, 1]), 1)[0]
    return Evaluation.from_limit(
        is_decreasing and low[-1, 1] > 0.99,
        f"p₃ = {format_vector(mean[:, 2], 2)} at rounds {format_vector(t)}",
        "The test requires that 1 − p₂ fall in each decade by more than its intervals, to below "
        "0.01. " + describe_study(study),
        {"Last allocation": study.allocation.tolist(), "Fitted power of t in 1 − p₂": slope},
        {"footnote-1-pulls": PlotCall("plot_pulls", (study,))},
    )


@claim(
    "algorithm-1-skeptic",
    "FWSP, Algorithm 1, line 4",
    "The scenarios change with the sampled leader, so μ needs an entry for each pair of a leader "
    "and a challenger. Indexed by position in the list, it loses over 8% of its efficiency "
    "on Soare's instance, but still beats uniform sampling.",
    claimed="one vector μ",
    kind="clarification",
)
def _evaluate_algorithm_1_skeptic(settings: ClaimSettings) -> Evaluation:
    keyed = get_study(settings, "soare", "fwsp")
    indexed = get_study(settings, "soare", "fwsp", keyed_by="position")
    by_scenario, by_position = (study.final("efficiency", CONFIDENCE) for study in (keyed, indexed))
    uniform = compute_uniform_efficiency(keyed)
    return Evaluation.from_limit(
        by_scenario.low > 0.99 and uniform < by_position.low and by_position.high < 0.92,
        f"efficiency {format_estimate(by_scenario)} by scenario, {format_estimate(by_position)} "
        "by position",
        f"The test requires an efficiency over 0.99 by scenario, and between {uniform:.3f}, the "
        f"efficiency of uniform sampling, and 0.92 by position. {describe_study(keyed)}",
        figures={"algorithm-1-skeptic": PlotCall("plot_curves", ([keyed, indexed],))},
    )


@claim(
    "algorithm-1-resampling",
    "FWSP, Algorithm 1, line 3; PEPS poster, key ideas",
    "Under any optimal learner, drawing until the draw is in Alt takes about exp(tF*) draws, so "
    "the conditioned posterior must be sampled directly.",
    claimed="repeat the draw",
    kind="clarification",
)
def _evaluate_algorithm_1_resampling(settings: ClaimSettings) -> Evaluation:
    at = np.linspace(10, 1000, 100)
    study = learn(
        load_example("three-arm"),
        "fwsp",
        1000,
        settings.select_size(200, 2000),
        settings.seed,
        at=at,
    )
    _, low, high = study.final("exponent", CONFIDENCE)
    digits = -study.curve("log_posterior_error").mean / math.log(10)
    return Evaluation.from_limit(
        low > 0.9 * study.value and high < 1.1 * study.value,
        f"about 10^{digits[9]:.0f} draws in round 100, and 10^{digits[-1]:.0f} in round 1,000",
        "On the three-arm example. The number of draws is one over the posterior error. "
        f"The test requires that its growth rate be within 10% of F*. {describe_study(study)}",
        figures={"algorithm-1-resampling": PlotCall("plot_curves", (study, "log_posterior_error"))},
    )
