"""The breakpoints of a path. Each stores only the active coordinates and the others' decay."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np

from dynamics._jit import Struct, kernel
from dynamics.arrays import Array, Flags, Indices, Vector
from dynamics.flow import constants as const
from dynamics.flow.point import FlowPoint
from dynamics.saved_format import register_saved_type


class BreakpointKind(IntEnum):
    """The kind of step that ends at a breakpoint. Saved files store these integer codes.

    `SAME_MODE` follows only `NEW_MODE` or itself; the other kinds may follow any kind. The kinds
    from `ZENO_STEP` upwards are implicit steps.
    """

    SAME_MODE = 0
    """A later step of a mode."""
    NEW_MODE = 1
    """The first step of a mode."""
    ZENO_STEP = 2
    """A step over accumulating switches, whose error vanishes if the path then slides."""
    FORCED_STEP = 3
    """A step out of a stall or an undamped cycle, whose error persists."""


class BreakpointBuffer(Struct):
    """Up to a chunk of breakpoints, in compressed sparse row form."""

    time: Vector
    decay: Vector
    """The factor on the faster side's inactive coordinates since the previous breakpoint."""
    kind: Indices
    offsets: Indices
    """Breakpoint k has entries offsets[k] to offsets[k + 1] of `index` and `value`."""
    index: Indices
    value: Vector
    count: int = 0


@register_saved_type("leg", "t z time decay kind value", stop="offsets", members="active_indices")
class TrajectoryChunk(NamedTuple):
    """The contents of one `BreakpointBuffer`, and the time t and full state z that precede them."""

    t: float
    z: Array
    time: Array
    decay: Array
    """The factor on the faster side's inactive coordinates since the previous breakpoint."""
    kind: Array
    offsets: Array
    active_indices: Array
    value: Array

    def to_buffer(self) -> BreakpointBuffer:
        """Return the breakpoints in the form that compiled code reads."""
        return BreakpointBuffer(
            time=self.time,
            decay=self.decay,
            kind=self.kind,
            offsets=self.offsets,
            index=self.active_indices.astype(np.int64),
            value=self.value,
            count=len(self.time),
        )


def create_buffer(size: int) -> BreakpointBuffer:
    """Allocate an empty buffer for a state with `size` coordinates."""
    entry_count = max(min(const.BREAKPOINTS_PER_CHUNK * size, const.ENTRIES_PER_CHUNK), 2 * size)
    return BreakpointBuffer(
        time=np.empty(const.BREAKPOINTS_PER_CHUNK),
        decay=np.empty(const.BREAKPOINTS_PER_CHUNK),
        kind=np.empty(const.BREAKPOINTS_PER_CHUNK, np.int64),
        offsets=np.zeros(const.BREAKPOINTS_PER_CHUNK + 1, np.int64),
        index=np.empty(entry_count, np.int64),
        value=np.empty(entry_count),
    )


def flush_buffer(
    buffer: BreakpointBuffer, t: float, z: Array, time_scale: float
) -> TrajectoryChunk:
    """Empty `buffer` into a chunk that starts from state `z` at time `t`.

    The chunk's times are those of the integrator divided by `time_scale`.
    """
    count, buffer.count = buffer.count, 0
    entry_count = buffer.offsets[count]
    return TrajectoryChunk(
        t / time_scale,
        z,
        buffer.time[:count] / time_scale,
        buffer.decay[:count].copy(),
        buffer.kind[:count].copy(),
        buffer.offsets[: count + 1].copy(),
        buffer.index[:entry_count].astype(np.int32),
        buffer.value[:entry_count].copy(),
    )


@kernel
def has_capacity(buffer: BreakpointBuffer, size: int) -> bool:
    """Return whether `buffer` can hold another breakpoint of `size` coordinates."""
    return buffer.count < len(buffer.time) and buffer.offsets[buffer.count] + size <= len(
        buffer.index
    )


@kernel
def _is_small_change(u: float, trial: FlowPoint) -> bool:
    """Return whether a step of size `u` changed every pᵢ by a small relative amount."""
    for i in range(trial.n_arms):
        if trial.w[i] * u > trial.z[i] / const.MERGE_MASS_DIVISOR:
            return False
    return True


@kernel
def add_breakpoint(
    buffer: BreakpointBuffer, kind: BreakpointKind, u: float, trial: FlowPoint, is_active: Flags
) -> None:
    """Append the active coordinates of `trial`, reached by a step of size `u`, to `buffer`."""
    k, decay = buffer.count, 1 - u
    # The short steps that converge to an event are merged into the previous breakpoint.
    is_short = k > 0 and u < (1 - buffer.decay[k - 1]) * const.MERGE_STEP_RATIO
    if kind == BreakpointKind.SAME_MODE and is_short and _is_small_change(u, trial):
        k, decay = k - 1, decay * buffer.decay[k - 1]
    else:
        buffer.kind[k] = kind
    buffer.time[k], buffer.decay[k] = trial.t, decay
    entry = buffer.offsets[k]
    for j in range(len(is_active)):
        if is_active[j]:
            buffer.index[entry], buffer.value[entry] = j, trial.z[j]
            entry += 1
    buffer.offsets[k + 1], buffer.count = entry, k + 1
