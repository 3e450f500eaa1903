"""Fast tick formatting. Mathtext and minor ticks dominate the cost of a figure."""

import math
import re
from typing import Any

from matplotlib.axis import Axis
from matplotlib.ticker import (
    AutoLocator,
    LogFormatterSciNotation,
    LogLocator,
    MaxNLocator,
    NullFormatter,
    NullLocator,
    ScalarFormatter,
)

# A logarithmic axis over fewer decades has too few labelled ticks, and is made linear.
MIN_LOG_DECADES = 1.25
# Over more decades than this, the minor ticks overlap.
MAX_DECADES_WITH_MINOR_TICKS = 2.5
ROUND_STEPS = [1, 2, 5, 10]


class _DecimalFormatter(ScalarFormatter):
    """Plain digits, with only their common power of ten typeset."""

    def get_offset(self) -> str:
        mantissa, _, power = super().get_offset().partition("e")
        return f"$\\times 10^{{{power}}}$" if mantissa == "1" else super().get_offset()


class _PowerFormatter(LogFormatterSciNotation):
    def __call__(self, x: float, pos: int | None = None) -> str:
        return re.sub(r"\\mathdefault\{(.*)\}", r"\1", super().__call__(x, pos))


def format_number(value: float, digits: int = 3) -> str:
    """Format `value` to `digits` digits, with a Unicode minus and a typeset power of ten."""
    mantissa, _, power = f"{value:.{digits}g}".partition("e")
    if not power:
        return mantissa.replace("-", "−")
    return rf"${mantissa}{{\times}}10^{{{int(power)}}}$"


def simplify_ticks(axis: Axis) -> None:
    """Replace the default locator and formatter of `axis`, and keep customised ones."""
    if type(axis.get_major_formatter()) is LogFormatterSciNotation and axis.get_scale() == "log":
        _simplify_log_ticks(axis)
    if type(axis.get_major_formatter()) is ScalarFormatter:
        axis.set_major_formatter(_DecimalFormatter())
    if type(locator := axis.get_major_locator()) is AutoLocator:
        locator.set_params(nbins=6, steps=ROUND_STEPS)


def _simplify_log_ticks(axis: Any) -> None:
    low, high = axis.get_view_interval()
    decades = abs(math.log10(high / low))
    if decades < MIN_LOG_DECADES:
        axis.axes.set(**{f"{axis.axis_name}scale": "linear"})
        axis.set_major_locator(MaxNLocator(4, steps=ROUND_STEPS))
        return
    axis.set_major_formatter(_PowerFormatter())
    # A single power of ten would not give the scale.
    if math.floor(math.log10(max(low, high))) <= math.ceil(math.log10(min(low, high))):
        axis.set_major_locator(LogLocator(subs=(1, 3)))
        axis.set_major_formatter(lambda value, _: format_number(value, 5))
    axis.set_minor_formatter(NullFormatter())
    if decades > MAX_DECADES_WITH_MINOR_TICKS:
        axis.set_minor_locator(NullLocator())
