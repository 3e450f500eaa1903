"""The poster's two experiments, with the figures of Table 3 in its authors' 2023 preprint."""

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from dynamics import learn
from dynamics.arrays import Array
from dynamics.learning.intervals import estimate_proportion
from dynamics.learning.study import Study
from paper_repro.claims import DIFFERENCES, ClaimSettings, Evaluation, PlotCall, claim
from paper_repro.instances import load_example
from paper_repro.learning.studies import CONFIDENCE, format_estimate

# The first round at which a given fraction of the 500 published runs had the correct answer.
PublishedRounds = Mapping[str, Mapping[float, int]]
PUBLISHED_RUN_COUNT = 500
CITATION = "PEPS poster, experiments; its authors' 2023 preprint, Table 3"
LINGAME_AS_PUBLISHED = "lingame (optimism=0)"
HARD_INSTANCE: PublishedRounds = {
    "peps": {0.90: 1027, 0.95: 1606, 0.99: 3284},
    LINGAME_AS_PUBLISHED: {0.90: 828, 0.95: 1500, 0.99: 2688},
    "lingape": {0.90: 708, 0.95: 1141, 0.99: 2281},
    "oracle": {0.90: 766, 0.95: 1232, 0.99: 2576},
}
TOP_K: PublishedRounds = {"peps": {0.80: 8618, 0.90: 18193, 0.95: 26118}}
# Error rates over hundreds of runs do not separate these learners, but their efficiencies do.
RANKING = ("peps", "lingame", "uniform", "thompson")
RANKING_STATEMENT = (
    "By the efficiency of the last allocation, the order from best to worst is PEPS, LinGame "
    "with its confidence bonus, uniform sampling and Thompson sampling."
)


def _run_study(
    problem: str,
    name: str,
    table: PublishedRounds,
    rounds: int,
    run_count: int,
    seed: int,
    **options: float,
) -> Study:
    published = [t for row in table.values() for t in row.values()]
    at = np.union1d(np.geomspace(rounds / 100, rounds, 95).round(), published)
    return learn(load_example(problem), name, rounds, run_count, seed, options=options, at=at)


def _format_first_round(study: Study, accuracy: float) -> str:
    reached = study.t[study.curve("error_rate").mean <= 1 - accuracy + 1e-12]
    return f"{reached[0]:,}" if len(reached) else f"over {study.rounds:,}"


def _get_correct_mask(study: Study, t: int) -> Array:
    return ~study.wrong[:, np.searchsorted(study.t, t)]


def _compute_p_value(is_correct: Array, accuracy: float) -> float:
    """Test `is_correct` against the published `accuracy` by Fisher's exact test."""
    from scipy.stats import fisher_exact

    published_count = round(accuracy * PUBLISHED_RUN_COUNT)
    counts = [
        [is_correct.sum(), (~is_correct).sum()],
        [published_count, PUBLISHED_RUN_COUNT - published_count],
    ]
    return fisher_exact(counts).pvalue


def _compare_with_published(
    studies: Mapping[str, Study], table: PublishedRounds
) -> tuple[dict[str, str], str]:
    """Return a comparison for each published value, and a summary of the differences."""
    facts, differing = {}, []
    for name, row in table.items():
        for accuracy, t in row.items():
            case, is_correct = f"{name} at {accuracy:.0%}", _get_correct_mask(studies[name], t)
            differs = _compute_p_value(is_correct, accuracy) < 0.01
            facts[case] = (
                f"first reached in round {t:,} (published) and "
                f"{_format_first_round(studies[name], accuracy)} (ours); in the published round "
                f"ours is correct in {is_correct.mean():.1%} of runs, which "
                f"{'differs' if differs else 'agrees'}"
            )
            differing += [case] * bool(differs)
    if not differing:
        return facts, "no published figure differs significantly"
    facts[DIFFERENCES] = ", ".join(differing)
    return facts, f"our results differ from the published {' and '.join(differing)}"


def _satisfies_oracle_bounds(oracle: Study) -> bool:
    """Return whether the error rate lies between the largest Φ(−z) and the sum of them."""
    _, _, low, high = oracle.curve("error_rate", 1 - 1e-5)
    tails = np.vectorize(math.erfc)(np.sqrt([oracle.game.D(n) for n in oracle.counts[0]])) / 2
    return bool((low <= tails.sum(axis=1)).all() and (high >= tails.max(axis=1)).all())


def _evaluate_experiment(
    name: str,
    studies: Mapping[str, Study],
    table: PublishedRounds,
    conditions: Mapping[str, bool],
    computed: str,
    detail: str,
) -> Evaluation:
    """Require `conditions` and `RANKING`. The comparison with `table` is only reported."""
    efficiencies = {key: studies[key].final("efficiency", CONFIDENCE) for key in RANKING}
    conditions = {
        **conditions,
        **{
            f"{better} is more efficient than {worse}": (
                efficiencies[better].low > efficiencies[worse].high
            )
            for better, worse in pairwise(RANKING)
        },
        "the oracle's error rate meets its closed-form bounds": _satisfies_oracle_bounds(
            studies["oracle"]
        ),
    }
    unmet = [condition for condition, met in conditions.items() if not met]
    facts, comparison = _compare_with_published(studies, table)
    plotted = list(studies.values())
    return Evaluation.from_limit(
        not unmet,
        "; ".join([computed, comparison, *(f"not shown that {key}" for key in unmet)]),
        f"The test requires that {'; that '.join(conditions)}. Each condition must hold for the "
        f"whole {CONFIDENCE:.1%} confidence interval. The ranking is ours, not the "
        f"poster's. {detail} The published rounds below are compared by Fisher's exact test at "
        "1%, and do not affect the verdict. Our first rounds lie on a grid with steps of 5%. "
        "Their runs start from the prior N(0, I), and ours from one pull of each arm; their PEPS "
        "averages 20 challengers a round.",
        {
            **{
                f"Efficiency of {key}": format_estimate(value)
                for key, value in efficiencies.items()
            },
            "Runs": ", ".join(f"{key} {study.replications:,}" for key, study in studies.items()),
            **facts,
        },
        {
            f"{name}-error-rate": PlotCall("plot_curves", (plotted, "error_rate")),
            f"{name}-posterior-error": PlotCall("plot_curves", (plotted, "log_posterior_error")),
        },
    )


@claim(
    "poster-hard-instance",
    CITATION,
    "On Soare's instance PEPS is correct in over 96% of runs in round 3,284, and Thompson sampling "
    f"stays below 90% up to round 5,000. {RANKING_STATEMENT}",
    claimed="99% right by round 3,284; Thompson sampling not 90% by round 5,000",
)
def _evaluate_poster_hard_instance(settings: ClaimSettings) -> Evaluation:
    def run_study(name: str, run_count: int, **options: float) -> Study:
        run_count = settings.select_size(run_count, 5000)
        return _run_study("soare", name, HARD_INSTANCE, 5000, run_count, settings.seed, **options)

    studies = {
        "peps": run_study("peps", 2000),
        "lingame": run_study("lingame", 100),
        LINGAME_AS_PUBLISHED: run_study("lingame", 500, optimism=0),
        **{name: run_study(name, 500) for name in ("lingape", "oracle", "thompson")},
        "uniform": run_study("uniform", 100),
    }
    t = HARD_INSTANCE["peps"][0.99]
    peps, thompson = (
        estimate_proportion(_get_correct_mask(studies[name], t), CONFIDENCE)
        for name in ("peps", "thompson")
    )
    conditions = {
        f"peps is correct in over 96% of runs in round {t:,}": peps.low > 0.96,
        "thompson is correct in under 90% of runs in every recorded round": (
            studies["thompson"].curve("error_rate", CONFIDENCE).low.min() > 0.1
        ),
    }
    return _evaluate_experiment(
        "hard-instance",
        studies,
        HARD_INSTANCE,
        conditions,
        f"in round {t:,} PEPS is correct in {peps.mean:.1%} of runs, and Thompson sampling in "
        f"{thompson.mean:.1%}",
        "The published LinGame is compared with ours at optimism=0, since the authors' script "
        "(zhaoqil/PureExpThompsonSampling, hard_linear.jl) runs it without optimism.",
    )


@claim(
    "poster-top-k",
    CITATION,
    "For the top 3 of 12 arms, PEPS has a lower posterior error than Thompson sampling after "
    f"30,000 rounds. {RANKING_STATEMENT}",
    claimed="PEPS does better than Thompson sampling",
)
def _evaluate_poster_top_k(settings: ClaimSettings) -> Evaluation:
    run_counts = {"peps": 200, "lingame": 64, "oracle": 200, "uniform": 64, "thompson": 200}
    studies = {
        name: _run_study(
            "top-3-of-12", name, TOP_K, 30_000, settings.select_size(count, 1000), settings.seed
        )
        for name, count in run_counts.items()
    }
    peps, thompson = (
        studies[name].final("log_posterior_error", CONFIDENCE) for name in ("peps", "thompson")
    )
    return _evaluate_experiment(
        "top-k",
        studies,
        TOP_K,
        {"peps has a lower posterior error than thompson": peps.high < thompson.low},
        f"ln posterior error {format_estimate(peps, '.1f')} for PEPS and "
        f"{format_estimate(thompson, '.1f')} for Thompson sampling",
        "Uniform sampling also reaches the published accuracies, so they do not distinguish PEPS "
        "from it.",
    )
