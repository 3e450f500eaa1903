"""Comparison of mean stopping times with published values."""

from dynamics import learn
from paper_repro.claims import ClaimSettings, Evaluation, PlotCall, claim
from paper_repro.instances import load_example
from paper_repro.learning.studies import CONFIDENCE, format_estimate

# Problem, learner, δ, and the mean stopping time in Table 1 of each paper.
STOPPING_TIMES = (
    ("garivier-kaufmann-1", "track-and-stop", 0.1, 4052),
    ("garivier-kaufmann-2", "track-and-stop", 0.1, 1406),
    ("soare", "lingame", 0.01, 7135),
)


@claim(
    "published-stopping-times",
    "Garivier and Kaufmann 2016, Table 1; Degenne et al. 2020, Table 1",
    "Under the heuristic threshold, the mean stopping times of our Track-and-Stop and LinGame are "
    "within 35% of their authors', or within 15% at publication size: the first on Garivier and "
    "Kaufmann's two instances, the second on Soare's.",
    claimed="4,052 and 1,406 rounds; 7,135 rounds",
    kind="comparison",
)
def _evaluate_published_stopping_times(settings: ClaimSettings) -> Evaluation:
    run_count, tolerance = settings.select_size((300, 0.35), (3000, 0.15))
    rows, facts, unmatched = {}, {}, []
    for problem, name, delta, published in STOPPING_TIMES:
        max_rounds = 100 * published
        study = learn(
            load_example(problem), name, max_rounds, run_count, settings.seed,
            delta=delta, stopping="heuristic", at=max_rounds,
        )  # fmt: skip
        estimate = study.final("stopping_time", CONFIDENCE)
        rows[problem] = (published, *map(float, estimate))
        facts[problem] = f"published {published}, ours {format_estimate(estimate, '.0f')}"
        # An equivalence test: a wide interval fails it, and so does a run that never stopped.
        if (
            not (1 - tolerance) * published
            < estimate.low
            <= estimate.high
            < (1 + tolerance) * published
        ):
            unmatched.append(problem)
    return Evaluation.from_limit(
        not unmatched,
        f"{len(rows) - len(unmatched)} of {len(rows)} are within {tolerance:.0%}"
        + (f"; not shown for {', '.join(unmatched)}" if unmatched else ""),
        f"The test requires that each {CONFIDENCE:.1%} confidence interval, over "
        f"{run_count:,} runs, lie wholly within {tolerance:.0%} of the published mean.",
        facts,
        {"published-time": PlotCall("plot_against_published", (rows, "mean stopping time"))},
    )
