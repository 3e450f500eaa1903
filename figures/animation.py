"""The animation of a path beside its Lyapunov function."""

import base64
import io
import os
import pathlib
from typing import Any

import numpy as np
from matplotlib.animation import FuncAnimation
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from PIL import Image

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.flow import Path
from dynamics.inputs import validate_integer
from dynamics.storage import write_outputs
from figures import simplex
from figures.convergence import plot_lyapunov
from figures.flow import plot_allocation, select_plot_times
from figures.layers import get_layers
from figures.palette import BLACK, BLUE, LIGHT_GREY, RED
from figures.style import styled, subplots, use_axes

DPI = 160
HEIGHT = 3.1
MAX_FRAMES = 1000
# Viewers slow a GIF down if its frames are shorter than 20 ms.
MAX_FPS = 50
FINAL_PAUSE_MILLISECONDS = 1500
PALETTE_SIZE = 255
MIN_WHITE_LEVEL = 244


class FlowAnimation(FuncAnimation):
    """The result of `animate_flow`. It plays in a notebook, and `save` writes it."""

    def __init__(self, path: Path, frame_count: int, fps: int) -> None:
        left, right = subplots(1, 2, height=HEIGHT)  # type: ignore[misc]
        self.figure: Any = left.figure
        self.figure.set_dpi(DPI)
        self._frame_milliseconds = 1000 / fps
        self._traces: list[tuple[Line2D, Array, Array]] = []
        self._markers: list[tuple[Line2D, Line2D]] = []
        layer = get_layers(plot_lyapunov(path, right))[0]
        until = min(path.until, right.get_xlim()[1])
        # The flow slows down exponentially, so the frames are densest at its start.
        self.times = until * np.linspace(0, 1, frame_count) ** 2
        if path.game.n_arms == 3:
            self._add_simplex(left, path, until)
        else:
            for line in get_layers(plot_allocation(path, left))[0].curves:
                self._add_trace(line)
            left.set_xlim(right.get_xlim())
        self._add_trace(layer.curves[0], marker_colour=RED)
        self._add_trace(layer.companions[0])
        with styled():
            self._clock = self.figure.suptitle("t = 0")
            self.figure.draw_without_rendering()
        self.figure.set_layout_engine("none")
        super().__init__(
            self.figure, self._draw_time, self.times, interval=self._frame_milliseconds
        )
        # Drawing starts the animation, so matplotlib does not warn if it is never saved.
        with styled():
            self.figure.canvas.draw()

    def _add_simplex(self, ax: Axes, path: Path, until: float) -> None:
        t = np.union1d(select_plot_times(path, until), self.times[path.resolved(self.times)])
        p = path(t)[0]
        with use_axes(ax):
            simplex.draw_triangle(ax, path.game)
            ax.plot(*simplex.project_points(p).T, color=LIGHT_GREY, linewidth=0.8)
            (line,) = ax.plot(
                *simplex.project_points(p).T, color=BLUE, lw=1.8, label="allocation $p$"
            )
            simplex.mark_points(ax, p[0], "o", "start", markerfacecolor="white", markersize=4)
        self._add_trace(line, t, RED)

    def _add_trace(self, line: Any, t: Array | None = None, marker_colour: str = "") -> None:
        """Reveal `line` as time passes. By default the times `t` are its x coordinates."""
        points = line.get_xydata().copy()
        self._traces.append((line, points[:, 0] if t is None else t, points))
        if marker_colour:
            style = {"color": marker_colour, "markeredgecolor": BLACK, "markeredgewidth": 0.5}
            self._markers += [(line, *line.axes.plot([], [], "o", ms=5, zorder=6, **style))]

    def _draw_time(self, time: float) -> list[Artist]:
        """Update the artists that move to `time`, and return them."""
        for line, t, points in self._traces:
            end = [np.interp(time, t, coordinates) for coordinates in points.T]
            line.set_data(*np.vstack([points[t < time], end]).T)
        for line, marker in self._markers:
            marker.set_data(*np.transpose(line.get_xydata())[:, -1:])
        self._clock.set_text(f"t = {time:.2f}" if self.times[-1] >= 1 else f"t = {time:.2g}")
        lines = [trace[0] for trace in self._traces] + [marker for _, marker in self._markers]
        return [*lines, self._clock]

    def render_gif(self) -> bytes:
        """Return the animation as a GIF that repeats, with a pause on its last frame."""
        canvas, artists = self.figure.canvas, self._draw_time(0)
        frames: list[Image.Image] = []
        with styled():
            for artist in artists:
                artist.set_visible(False)
            canvas.draw()
            for artist in artists:
                artist.set_visible(True)
            background = canvas.copy_from_bbox(self.figure.bbox)
            # The last frame has every colour, so it is drawn first and gives the palette.
            for time in self.times[::-1]:
                canvas.restore_region(background)
                for artist in self._draw_time(time):
                    self.figure.draw_artist(artist)
                image = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
                palette = frames[0] if frames else _build_palette(image)
                frames.append(image.quantize(palette=palette, dither=Image.Dither.NONE))
        durations = [self._frame_milliseconds] * (len(frames) - 1) + [FINAL_PAUSE_MILLISECONDS]
        buffer = io.BytesIO()
        first, *others = reversed(frames)
        first.save(
            buffer,
            "GIF",
            save_all=True,
            append_images=others,
            duration=durations,
            loop=0,
            optimize=False,
        )
        return buffer.getvalue()

    def save(self, filename: Any, *arguments: Any, **options: Any) -> None:
        """Write a GIF through `write_outputs`. Other formats and options use matplotlib."""
        file = pathlib.Path(filename)
        if file.suffix.lower() == ".gif" and not (arguments or options):
            write_outputs({file: self.render_gif()})
        else:
            with styled():
                super().save(filename, *arguments, **options)

    def _repr_html_(self) -> str:
        source = f"data:image/gif;base64,{base64.b64encode(self.render_gif()).decode()}"
        return f'<img src="{source}" alt="The flow beside its Lyapunov function V">'


def _build_palette(image: Image.Image) -> Image.Image:
    """Quantize `image`. Near whites become white, or else Pillow may map the background to one."""
    quantized = image.quantize(PALETTE_SIZE, Image.Quantize.MAXCOVERAGE)
    colours = np.reshape(quantized.getpalette() or [], (-1, 3))
    colours[colours.min(axis=1) >= MIN_WHITE_LEVEL] = 255
    quantized.putpalette(colours.ravel().tolist())
    return quantized


def animate_flow(
    path: Path, file: str | os.PathLike[str] | None = None, *, frames: int = 80, fps: int = 20
) -> FlowAnimation:
    """Animate the allocation p on the simplex, beside the Lyapunov function V.

    Unless the game has three arms, p is drawn against time. The frames are densest at the start,
    where the flow is fastest, and end soon after the path arrives at an equilibrium.

    Parameters
    ----------
    path : Path
        A result of `integrate`.
    file : str or path-like, optional
        A GIF file to write. Missing directories are created.
    frames : int, default 80
        The number of frames, from 2 to 1,000.
    fps : int, default 20
        The number of frames per second, at most 50.

    Returns
    -------
    matplotlib.animation.FuncAnimation
        The animation. It plays in a notebook, and its `save` method writes a file.

    Raises
    ------
    ProblemError
        If an argument is invalid.
    WriteError
        If `file` exists and is not an unmodified output of fwsp.

    Examples
    --------
    >>> import tempfile
    >>> import fwsp
    >>> animation = fwsp.animate_flow(fwsp.integrate(fwsp.load("three-arm"), until=4), frames=3)
    >>> animation.times.tolist()
    [0.0, 1.0, 4.0]
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     animation.save(f"{directory}/flow.gif")
    """
    if not isinstance(path, Path):
        raise ProblemError(f"path must be a result of integrate, not a {type(path).__name__}.")
    if file is not None and pathlib.Path(file).suffix.lower() != ".gif":
        raise ProblemError(f"file must end in .gif, but is {file}.")
    frame_count = validate_integer("frames", frames, 2, MAX_FRAMES)
    animation = FlowAnimation(path, frame_count, validate_integer("fps", fps, 1, MAX_FPS))
    if file is not None:
        animation.save(file)
    return animation
