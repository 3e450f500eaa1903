"""The records that define a sampling rule, and the tracking step that several rules share."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeVar

from dynamics._jit import Struct, kernel
from dynamics.arrays import Array, Indices, Vector
from dynamics.errors import ProblemError
from dynamics.learning.posteriors.state import PosteriorState

STOP = -1
# The error probability of a rule's confidence bounds in a run that has no δ.
DEFAULT_RISK = 0.01
Capability = TypeVar("Capability")


class Policy(NamedTuple):
    """A sampling rule, instantiated for one replication."""

    select_arm: Callable[[Any, Any], float]
    """Compiled: (posterior, state) → the next arm, or `STOP` to end the run without a pull."""
    state: Struct
    python_callback: Callable[[], int] | None = None
    """Runs between rounds, and returns the round in which it must next be called."""
    design: Array | None = None
    """The sum of the distributions from which the rule has sampled its arms."""
    should_stop: Callable[[Any, Any], float] | None = None
    """Compiled: (posterior, state) → 1 to stop, or 0. It replaces the GLR test, and runs after
    every reward from round n_arms on."""
    recommend: Callable[[Any, Any, Any], None] | None = None
    """Compiled: (posterior, state, values). It overwrites `values`, a copy of the estimate, with
    values whose answer is the recommendation. It runs in any round, and must not alter state."""


class Rule(NamedTuple):
    """The definition of a sampling rule: a value in `LEARNERS`."""

    create_policy: Callable[..., Policy]
    """(model, posterior, **options) → Policy."""
    options: Mapping[str, Any] = {}
    """The default value of each option."""
    uses_posterior_samples: bool = False
    requires_gaussian: bool = False
    pulls_answer_items: bool = False
    """Whether the items that the task compares must be the arms."""
    has_own_stopping: bool = False
    """Whether the GLR test is disabled, so that only the rule ends a run."""
    supports_any_game: bool = False
    """Whether it also runs on a model whose scenarios are not comparisons of two values."""
    supports_screening: bool = False
    """Whether it reads the leader's comparisons only after `sample_scenario`, so that a large
    top-k task may keep a working set of them."""
    tasks: tuple[str, ...] = ()
    """If not empty, the only tasks of the rule, which then refuses statements and structure."""


@kernel
def compute_sample_mean(posterior: PosteriorState, arm: int) -> float:
    """Return the mean of the rewards of `arm`, whatever the model's features."""
    return posterior.sums[arm] / posterior.counts[arm]


@kernel
def select_tracked_arm(counts: Vector, weights: Vector, scale: float) -> int:
    """Return the first arm i that maximises `scale`·`weights[i]` − `counts[i]`."""
    best = 0
    for i in range(len(counts)):
        if scale * weights[i] - counts[i] > scale * weights[best] - counts[best]:
            best = i
    return best


@kernel
def find_least_pulled_arm(counts: Vector, arms: Indices) -> int:
    """Return the first of `arms` that has the least count."""
    least_pulled = arms[0]
    for index in range(len(arms)):
        if counts[arms[index]] < counts[least_pulled]:
            least_pulled = arms[index]
    return least_pulled


def convert_to_pull_shares(allocation: Array, costs: Array) -> Array:
    """Return each arm's share of the pulls, given its share `allocation` of the cost."""
    return (
        allocation
        if costs.min() == costs.max()
        else allocation / costs / (allocation / costs).sum()
    )


def require_kernel(rule_name: str, bound_kernel: Capability | None) -> Capability:
    """Return an optional capability of a `BanditModel`, or raise if the model lacks it."""
    if bound_kernel is None:
        raise ProblemError(f"{rule_name} needs an operation that this game's model does not have.")
    return bound_kernel
