"""Curves of the weights of a strategy, for any number of arms or scenarios."""

from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection

from dynamics.arrays import Array
from figures.labels import wrap_label
from figures.layers import Layer, get_style_index
from figures.palette import get_line_style
from figures.style import set_linear_limits

MAX_LABELLED_CURVES = 6
MAX_CURVES = 200
MIN_VISIBLE_FRACTION = 0.01
LEGEND_WIDTH = 20
# As a fraction of the largest weight. It keeps a curve at 0 clear of the axis.
BOTTOM_MARGIN = 0.015


def select_largest_columns(weights: Array) -> tuple[Array, Array]:
    """Return the indices of the columns to label, and of those to draw in grey."""
    finite_weights = np.nan_to_num(weights)
    # The final weight counts twice as much as the mean weight.
    importance = 2 * finite_weights[-1] + finite_weights.mean(axis=0)
    order = np.argsort(-importance, kind="stable")
    visible_count = np.count_nonzero(importance >= MIN_VISIBLE_FRACTION * importance.max())
    labelled = (
        len(order)
        if len(order) <= MAX_LABELLED_CURVES
        else min(MAX_LABELLED_CURVES - 1, int(visible_count))
    )
    return np.sort(order[:labelled]), np.sort(order[labelled:MAX_CURVES])


def draw_weights(
    ax: Axes, layer: Layer, x: Array, weights: Array, label: Callable[[int], str], noun: str = "arm"
) -> Array:
    """Draw the largest columns of `weights` against `x`, and return their indices."""
    labelled, unlabelled = select_largest_columns(weights)
    marker = "o" if len(x) == 1 else None
    for column in labelled:
        name = wrap_label(label(column), noun, column, LEGEND_WIDTH)
        style = get_line_style(get_style_index(ax, f"{noun} {column}"))
        layer.curves += ax.plot(x, weights[:, column], label=name, marker=marker, **style)
    if len(unlabelled):
        remaining_count = weights.shape[1] - len(labelled)
        name = (
            f"{remaining_count} others"
            if remaining_count == len(unlabelled)
            else f"next {len(unlabelled)} of {remaining_count:,}"
        )
        curves = [np.column_stack([x, weights[:, column]]) for column in unlabelled]
        ax.add_collection(
            LineCollection(curves, colors="0.7", linewidths=0.5, zorder=1, label=name)
        )
    ax.margins(x=0)
    ax.autoscale_view()
    set_linear_limits(ax, -BOTTOM_MARGIN * np.nanmax(weights, initial=0))
    return np.union1d(labelled, unlabelled)


def build_weight_columns(symbol: str, weights: Array, indices: Array | range) -> dict[str, Array]:
    """Return the CSV columns at `indices`, named by `symbol` and a 1-based index."""
    return {f"{symbol}{column + 1}": weights[:, column] for column in indices}
