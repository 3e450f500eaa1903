"""Report a refuted hypothesis, with a segment from which a user can recompute it."""

from collections.abc import Callable
from typing import Any

import numpy as np

from dynamics.arrays import Array
from dynamics.results import format_vector
from verification.hypotheses.search.segments import ExactSegment, convert_to_floats
from verification.verdicts import Check

_PLOT_POINT_COUNT = 101


def create_refutation(
    name: str,
    description: str,
    scenario: int,
    segment: ExactSegment,
    margin: float | None,
    evaluate_offsets: Callable[[Array], Array],
) -> Check:
    """Return the refuted check `name`, whose witness is `segment`.

    `evaluate_offsets` gives the scenario's D at offsets along the segment, for the figure.
    """
    p, direction, (step,) = (
        convert_to_floats(segment.p),
        convert_to_floats(segment.direction),
        convert_to_floats([segment.step]),
    )
    where = {"p": p, "scenario": scenario}
    witness: dict[str, Any] = {**where, "exact": {"p": [str(weight) for weight in segment.p]}}
    detail, evidence = f"D of scenario {scenario + 1} {description} at p = {format_vector(p)}", {}
    if step:
        witness |= {"direction": direction, "step": float(step)}
        witness["exact"] |= {"direction": [*map(str, segment.direction)], "step": str(segment.step)}
        detail += f", on the segment p ± {step:.3g}·{format_vector(direction, 3)}"
        offsets = np.linspace(-step, step, _PLOT_POINT_COUNT)
        evidence = {"offsets": offsets, "values": evaluate_offsets(offsets), "scenario": scenario}
    return Check(name, "refuted", f"{detail}.", margin, where, witness, evidence)
