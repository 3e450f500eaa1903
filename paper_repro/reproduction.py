"""The registry of claims, and `reproduce`, which evaluates them."""

import io
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from os import PathLike
from pathlib import Path

import joblib

from dynamics.inputs import validate_choice, validate_integer
from dynamics.jobs.cache import ResultCache, TaskKey
from dynamics.jobs.job import Job, ReportProgress, Results, run_job
from dynamics.jobs.local import run_in_processes, run_serially
from dynamics.results import FrameData, Result, format_html
from dynamics.saved_format import register_saved_type
from paper_repro.claims import KINDS, Claim, ClaimSettings, Outcome
from paper_repro.outline import THEOREMS, TITLES
from verification.verdicts import Verdict, get_worst_verdict

MAX_DETAILED_CLAIMS = 8
PACKAGES = ("dynamics", "verification", "figures", "paper_repro")
GROUPS = (
    *("alternatives", "balance", "objective", "updates", "equilibrium"),
    *("case_study", "trajectories", "inclusion", "theorems"),
    *("learning.algorithm_1", "learning.peps", "learning.poster_experiments"),
    "learning.published",
)


@register_saved_type("reproduction", "claims seed full")
@dataclass(repr=False, eq=False)
class Reproduction(Result):
    """The result of `reproduce`. Indexing it by the name of a claim gives that outcome.

    Attributes
    ----------
    claims : list of Outcome
        One outcome for each evaluated claim.
    seed : int
        The seed of all random computations.
    full : bool
        Whether the claims ran at publication size.

    Examples
    --------
    >>> from paper_repro import reproduce
    >>> result = reproduce(["three-arm-optimum"])
    >>> result.sentence
    'Claims: 1 proved.'
    """

    internal_members = ("sort_by_kind",)
    exported = ("verdict", "sentence", "claims", "seed", "full")

    claims: list[Outcome]
    seed: int
    full: bool

    @property
    def verdict(self) -> Verdict:
        """The worst verdict of kind "claim", or of all outcomes if none has that kind."""
        relevant = [outcome for outcome in self.claims if outcome.kind == "claim"] or self.claims
        return get_worst_verdict(outcome.verdict for outcome in relevant)

    @property
    def sentence(self) -> str:
        """The count of each verdict for each kind of claim, as text."""
        parts = []
        for kind, labels in KINDS.items():
            counts = Counter(outcome.verdict for outcome in self.claims if outcome.kind == kind)
            if counts:
                text = ", ".join(_format_count(*pair) for pair in counts.most_common())
                parts.append(f"{labels.plural}: {text}.")
        return " ".join(parts)

    def __getitem__(self, name: str) -> Outcome:
        return {outcome.name: outcome for outcome in self.claims}[name]

    def sort_by_kind(self) -> list[Outcome]:
        """Return the outcomes in the order claims, errata, clarifications, comparisons."""
        return sorted(self.claims, key=lambda outcome: list(KINDS).index(outcome.kind))

    def _build_frame_data(self) -> FrameData:
        """Return one row for each outcome."""
        return [outcome.as_dict() for outcome in self.claims]

    def _repr_html_(self) -> str:
        rows = [
            (TITLES.get(o.name, o.name), o.kind, o.verdict, o.claimed, o.computed)
            for o in self.sort_by_kind()
        ]
        header = ("Statement", "Kind", "Verdict", "In the source", "Computed")
        return format_html(self.sentence, [header, *rows])

    def summary(self) -> str:
        """Return the theorems and any claim that did not pass, or else a few claims in full."""
        if len(self.claims) <= MAX_DETAILED_CLAIMS:
            return self.format_details()
        lines = [f"{o.verdict:<13} {TITLES[o.name]}" for o in self.claims if o.name in THEOREMS]
        lines += [o.summary() for o in self.claims if o.verdict in ("refuted", "inconclusive")]
        return "\n".join([*lines, "", self.sentence])

    def format_details(self) -> str:
        """Return the claimed and the computed value of each outcome, followed by `sentence`."""
        return "\n".join(
            [*(outcome.summary() for outcome in self.sort_by_kind()), "", self.sentence]
        )


def _format_count(verdict: Verdict, count: int) -> str:
    return f"{count} {'hold' if verdict == 'holds' and count > 1 else verdict}"


def get_declared_claims() -> dict[str, Claim]:
    """Return all declared claims without evaluating them.

    Returns
    -------
    dict of str to Claim
        The claims by name, those of the FWSP paper first.

    Examples
    --------
    >>> from paper_repro import get_declared_claims
    >>> get_declared_claims()["theorem-2"].claimed
    'dV/dt ≤ −V'
    """
    modules = [import_module(f"paper_repro.{group}") for group in GROUPS]
    declared = [value for module in modules for value in vars(module).values()]
    claims = [value for value in declared if isinstance(value, Claim)]
    claims.sort(key=lambda claim: not claim.place.startswith("FWSP"))
    return {claim.name: claim for claim in claims}


def reproduce(
    names: Iterable[str] = (),
    *,
    full: bool = False,
    seed: int = 0,
    out: str | PathLike[str] | None = None,
) -> Reproduction:
    """Evaluate claims of the FWSP paper and the PEPS poster.

    Parameters
    ----------
    names : iterable of str, optional
        The claims to evaluate. The default is all of them.
    full : bool, default False
        Whether to run at publication size, with longer runs and more replications.
    seed : int, default 0
        The seed of all random computations.
    out : str or path-like, optional
        An output directory. Each outcome is cached in ``out/claims``, and reused by a later call
        with the same `full`, `seed` and code. Inconclusive outcomes are not cached, since a
        timeout may have caused them.

    Returns
    -------
    Reproduction
        The outcome of each claim, and the overall verdict.

    Raises
    ------
    ProblemError
        If a name is unknown or `seed` is not a valid integer.

    References
    ----------
    Liu, Qin and You, Pure Exploration via Frank-Wolfe Self-Play, arXiv:2509.19901. Li, Jamieson
    and Jain, Optimal Exploration is no harder than Thompson Sampling.

    Examples
    --------
    >>> from paper_repro import reproduce
    >>> result = reproduce(["three-arm-optimum"])
    >>> result.verdict
    'proved'
    """
    claims, settings = get_declared_claims(), ClaimSettings(validate_integer("seed", seed), full)
    requested = [names] if isinstance(names, str) else names
    selected = dict.fromkeys(validate_choice("claim", name, claims) for name in requested) or claims
    cache = None
    if out is not None:
        label = f"{'full' if full else 'default'}-seed-{settings.seed}"
        cache = ResultCache(Path(out, "claims"), label, (settings.seed, bool(full)), PACKAGES)
    job = Job(
        "Evaluating the claims",
        partial(_evaluate_claim, settings),
        cache,
        is_storable=_is_conclusive,
    )
    return Reproduction(run_job(job, list(selected), _run_by_module), settings.seed, full)


def _evaluate_claim(settings: ClaimSettings, name: str) -> Outcome:
    return get_declared_claims()[name](settings)


def _is_conclusive(outcome: Outcome) -> bool:
    return outcome.verdict != "inconclusive"


def _run_by_module(job: Job, names: Sequence[TaskKey], report_progress: ReportProgress) -> Results:
    """Run the claims on every core. Those of one module share cached work, and so a process."""
    if len(names) <= MAX_DETAILED_CLAIMS or joblib.cpu_count() == 1:
        yield from run_serially(job, names, report_progress)
        return
    modules: dict[str, list[TaskKey]] = {}
    for name in reversed(names):  # The slowest modules are declared last, and should start first.
        modules.setdefault(get_declared_claims()[str(name)].evaluate.__module__, []).append(name)
    module_job = Job(job.description, partial(_run_module, job, modules))
    finished: list[tuple[TaskKey, object]] = []
    for _, results in run_in_processes(
        module_job,
        list(modules),
        lambda _: report_progress(len(finished)),
        worker_count=joblib.cpu_count(),
    ):
        finished.extend(results)
    yield from finished


def _run_module(job: Job, modules: dict[str, list[TaskKey]], module: str) -> list[object]:
    with redirect_stderr(io.StringIO()):  # Only the parent process shows progress.
        return [job.run_task(name) for name in modules[module]]
