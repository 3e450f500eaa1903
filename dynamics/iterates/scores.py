"""The scores that a step reads, and the hook through which a model updates them incrementally."""

from collections.abc import Callable
from typing import NamedTuple

from dynamics._jit import Struct
from dynamics.arrays import Indices, Vector
from dynamics.iterates.block_bounds import BlockBounds

NO_INDEX = -1
"""The arm or scenario index of a player who does not move."""

MAX_UPDATE_COUNT = 256
"""The most updates between two full evaluations, which keeps rounding errors from accumulating."""


class Scores(Struct):
    """The point and its scores. Updates scale each of them by a factor from 1 to 2.

    `p` and `g` have shape (n_arms,), and `mu` and `D` have shape (n_scenarios,). The buffers of
    `mu`, `D` and `g` are padded to a multiple of the SIMD width.
    """

    p: Vector
    mu: Vector
    D: Vector
    g: Vector
    """One entry for each candidate arm."""
    candidate_arms: Indices
    """In increasing order, the arms that may be best before the next full evaluation."""
    candidate_count: int
    is_vanilla: bool
    """Whether g is the gradient of the last chosen scenario's D alone."""
    cancellation_scale: float
    """The magnitude of the terms that may cancel in a score."""
    D_bounds: BlockBounds
    g_bounds: BlockBounds
    """Bounds on −D and on g, used only with `IncrementalUpdater.maintains_bounds`."""
    step_size: float = 0.0
    """The weight that the next update adds. In update (4) it is 1/n at the last full evaluation."""
    tie_tolerance: float = 0.0
    """The relative difference below which two scores are tied."""


class IncrementalUpdater(NamedTuple):
    """A model's way to update the scores after a step, faster than a full evaluation.

    It is optional: without one, `iterate` evaluates the oracle at every step. To supply one, return
    it from `Game.create_updater(oracle, scores)`, with `scores` in `state`. The functions are
    `@compiled` and annotated to return a float. If `update` or `prepare` returns 0, a full
    evaluation follows, which is always safe, whatever the function has modified.

    Attributes
    ----------
    state : Struct
        The first argument of each function.
    update : callable
        `update(state, candidate: int, scenario: int)` adds `scores.step_size`, without normalising,
        to the weight of the arm `scores.candidate_arms[candidate]` and of `scenario`. Either
        index may be `NO_INDEX`. It must update `scores.D`, and `scores.g` if a scenario is given;
        if `scores.is_vanilla`, g is the gradient of that scenario's D alone. The scores' order
        must agree with a full evaluation to within `scores.tie_tolerance`. `scores.step_size` may
        differ between calls.
    prepare : callable or None
        `prepare(state)` is called after each full evaluation, which fills `scores.g` for every arm.
        It may exclude arms that cannot be best before the next one, by compacting
        `scores.candidate_arms` and `scores.g` and setting `scores.candidate_count`.
    evaluate : callable or None
        `evaluate(state)` replaces the oracle in a full evaluation: it fills `scores.D` and
        `scores.g` at `scores.p` and `scores.mu`, and returns their relative rounding error.
    maintains_bounds : bool
        Whether `update` never decreases a D, and keeps `scores.g_bounds.upper` above g, through
        `raise_bound` or by filling it with infinity. A step then reads few of the scores. Such an
        updater must not exclude arms.
    """

    state: Struct
    update: Callable[..., float]
    prepare: Callable[..., float] | None = None
    evaluate: Callable[..., float] | None = None
    maintains_bounds: bool = False
