"""Redraw docs/images. Run as ``python docs/make_gallery.py``."""

import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from PIL import Image

import fwsp

OUTPUT_DIRECTORY = Path(__file__).parent / "images"


def draw_flows() -> Iterator[tuple[str, Axes]]:
    """Yield the name and Axes of each figure of a flow."""
    three_arm, gaussian = fwsp.load("three-arm"), fwsp.load("gaussian-3")
    path = fwsp.integrate(three_arm, until=6)
    left, right = fwsp.subplots(1, 2, height=3.1)
    fwsp.plot_lyapunov(path, right)
    yield "flow", fwsp.plot_flow(path, left)
    yield "portrait", fwsp.plot_phase_portrait(three_arm)
    yield "portrait-gaussian", fwsp.plot_phase_portrait(gaussian)
    ax = None
    for p0 in ((0.1, 0.8, 0.1), (0.1, 0.1, 0.8), (0.8, 0.1, 0.1)):
        game = fwsp.build({**gaussian.problem, "start": {"p": p0}})
        ax = fwsp.plot_flow(
            fwsp.integrate(game, until=5), ax, label=f"from arm {np.argmax(p0) + 1}"
        )
    yield "paths", ax
    yield "modes", fwsp.plot_modes(fwsp.integrate(fwsp.load("gaussian-5"), until=6))
    yield "modes-cycle", fwsp.plot_modes(fwsp.integrate(fwsp.load("rock-paper-scissors"), until=7))
    yield "arrival", fwsp.plot_lyapunov(fwsp.integrate(gaussian, until=5))
    many_arms = fwsp.linear_bandit(np.random.default_rng(0).normal(size=(100, 6)), np.ones(6))
    yield "allocation", fwsp.plot_allocation(fwsp.integrate(many_arms, until=6))


def draw_iterates() -> Iterator[tuple[str, Axes]]:
    """Yield the name and Axes of each figure of the iterates."""
    game, equal_gaps = fwsp.load("three-arm"), fwsp.bandit([1] + [0] * 9)
    yield (
        "iterates",
        fwsp.plot_iterates(fwsp.iterate(game, 4000, n0=6), fwsp.integrate(game, until=6.5)),
    )
    yield "bracket", fwsp.plot_bracket(fwsp.iterate(game, 10**6), fwsp.solve(game).value)
    yield "tracking", fwsp.plot_tracking(fwsp.check(game)["tracking"])
    rules = {"FWSP": "simultaneous", "vanilla": "vanilla"}
    runs = {name: fwsp.iterate(equal_gaps, 10**5, rule=rule) for name, rule in rules.items()}
    yield "value", fwsp.plot_value(runs, fwsp.solve(equal_gaps).value)
    spiral = fwsp.linear_bandit([[0, 0], [1, 0], [0, 1]], [-1, -2])
    runs = {
        rule: fwsp.iterate(spiral, 10**6, rule=rule) for rule in ("simultaneous", "alternating")
    }
    yield "rates", fwsp.plot_rates(runs)
    comparison = fwsp.compare(fwsp.iterate(game, 40_000, n0=100), fwsp.integrate(game, until=6))
    yield "comparison", fwsp.plot_comparison(comparison)


def draw_equilibria() -> Iterator[tuple[str, Axes]]:
    """Yield the name and Axes of each figure of a solution, a sweep or a check."""
    solution = fwsp.solve(fwsp.load("gaussian-5"))
    yield "solution", fwsp.plot_solution(solution)
    yield "game-tree", fwsp.plot_solution(fwsp.solve(fwsp.load("game-tree")))
    yield "balance", fwsp.plot_balance(fwsp.solve(fwsp.load("soare")))
    result = fwsp.sweep(fwsp.load("three-arm-c"), {"c": np.linspace(0.1, 4, 20)})
    yield "sweep", fwsp.plot_sweep(result)
    problem = {"model": "linear", "arms": [[1, 0], [0, 1], ["-c", "b"]], "theta": [1, 0]}
    grid = {"c": np.linspace(-0.5, 3, 40), "b": np.linspace(-2, 2, 40)}
    result = fwsp.sweep(fwsp.build(problem | {"parameters": {"c": 2, "b": 0}}), grid, checks=False)
    yield "sweep-support", fwsp.plot_sweep(result, quantity="support")
    convex = fwsp.formula_game(["p1^2 + p2^2/2", "p2^2 + 2*p3^2"], 3)
    axes = fwsp.draw(fwsp.check(convex))
    yield "witness", axes["concavity-witness"]
    yield "growth", axes["lyapunov"]


def draw_learners() -> Iterator[tuple[str, Axes]]:
    """Yield the name and Axes of each figure of a learning study."""
    names = ("fwsp", "peps", "top-two", "thompson")
    studies = [
        fwsp.learn(fwsp.load("three-arm"), name, rounds=10**4, replications=32) for name in names
    ]
    yield "efficiency", fwsp.plot_curves(studies, "efficiency")
    yield "pulls", fwsp.plot_pulls(studies[0])
    studies = [
        fwsp.learn(fwsp.load("gaussian-5"), name, rounds=3000, replications=1000)
        for name in ("fwsp", "top-two", "thompson", "uniform")
    ]
    yield "error-rate", fwsp.plot_curves(studies, "error_rate")


def write_small_png(ax: Axes, file: Path) -> None:
    """Write the figure of `ax` to `file` at 150 dpi with 256 colours."""
    buffer = io.BytesIO()
    ax.figure.figure.savefig(buffer, format="png", dpi=150)
    Image.open(buffer).convert("RGB").quantize(256).save(file, optimize=True)


if __name__ == "__main__":
    OUTPUT_DIRECTORY.mkdir(exist_ok=True)
    for draw_group in (draw_flows, draw_iterates, draw_equilibria, draw_learners):
        for name, ax in draw_group():
            write_small_png(ax, OUTPUT_DIRECTORY / f"{name}.png")
