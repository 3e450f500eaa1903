import math

import numpy as np
import pytest

import figures
from dynamics import (
    ProblemError,
    bandit,
    compare,
    formula_game,
    integrate,
    iterate,
    linear_bandit,
    load,
    solve,
)
from figures.files import get_caption, get_columns
from verification.verdicts import Check

# The three-arm path leaves arm 3 where 63s² − 152s + 48 = 0, with s = exp(−t).
FIRST_SWITCH = -math.log((152 - math.sqrt(152**2 - 4 * 63 * 48)) / 126)
SECOND_SWITCH = 1.42902500655


@pytest.fixture(scope="module")
def path():
    return integrate(load("three-arm"), until=5, at=[2, 1])


def get_curve(ax, label):
    (line,) = [line for line in ax.lines if line.get_label() == label]
    points = line.get_xydata()
    return points[np.isfinite(points).all(axis=1)]


def get_legend_labels(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def unproject_points(points):
    """The inverse of the picture: arm 1 on top, arm 2 on the left."""
    first = points[:, 1] / math.sqrt(0.75)
    third = points[:, 0] - first / 2
    return np.column_stack([first, 1 - first - third, third])


def is_within_figure(ax):
    ax.figure.draw_without_rendering()
    box, page = ax.get_tightbbox(), ax.figure.bbox.padded(1)
    roomy = ax.bbox.width > 0.4 * page.width and ax.bbox.height > 0.3 * page.height
    return page.contains(*box.min) and page.contains(*box.max) and roomy


def test_the_flow_is_drawn_whole_and_mode_by_mode(path):
    ax = figures.plot_flow(path)
    s = math.exp(-FIRST_SWITCH) / 3
    ends = unproject_points(get_curve(ax, "to arm 3"))[[0, -1]]
    assert ends == pytest.approx(np.array([[1 / 3] * 3, [s, s, 1 - 2 * s]]))
    sliding = unproject_points(get_curve(ax, "sliding"))
    assert sliding[[0, -1], 0] == pytest.approx(np.exp([-SECOND_SWITCH, -5]) / 3)
    assert "to arm 1" not in get_legend_labels(ax)


def test_the_timeline_has_the_closed_form_switches(path):
    columns = get_columns(figures.plot_modes(path))
    assert columns["end"] == pytest.approx([FIRST_SWITCH, SECOND_SWITCH, 5])
    assert (columns["arm2"].tolist(), columns["arm3"].tolist()) == ([0, 1, 1], [1, 0, 1])
    assert "arm1" not in columns


def test_thousands_of_modes_are_drawn_as_time_fractions(tmp_path):
    path = integrate(load("rock-paper-scissors"), until=9)
    ax = figures.plot_modes(path)
    fractions = np.array([get_columns(ax)[f"arm{arm}"] for arm in (1, 2, 3)])
    assert len(path.modes) > 10_000
    assert fractions.sum(axis=0) == pytest.approx(1, abs=1e-5)
    assert fractions[:, -1] == pytest.approx(1 / 3, abs=0.02)
    assert figures.save_figure(ax, tmp_path / "modes")[1].stat().st_size < 100_000


def test_v_and_the_gap_lie_under_their_bound(path):
    ax = figures.plot_lyapunov(path)
    (t, V), (_, gap), (_, bound) = (line.get_xydata().T for line in ax.lines)
    assert len(t) > 100
    assert bound == pytest.approx(V[0] * np.exp(-t))
    assert np.all((gap > 0) & (gap <= V + 1e-12) & (bound + 1e-12 >= V))
    assert ax.get_yscale() == "log"


def test_rounding_error_after_arrival_is_below_the_axis_limit():
    path = integrate(load("gaussian-3"), until=30)
    ax = figures.plot_lyapunov(path)
    assert ax.get_ylim()[0] > 1e-8
    assert 3.439037 < ax.get_xlim()[1] < 5


def test_errors_are_drawn_under_their_upper_envelope():
    # Every third iterate of these two arms is exactly optimal.
    run = iterate(bandit([1, 0], variances=[1, 4]), 10**4, n0=2)
    ax = figures.plot_bracket(run, 1 / 18)
    n, ceiling = get_curve(ax, "$V$").T
    assert run.V.min() < 1e-15 < 1e-11 < ax.get_ylim()[0]
    assert ceiling == pytest.approx([run.V[run.n >= each].max() for each in n])
    assert get_columns(ax)["V"].tolist() == run.V.tolist()


def test_the_rates_of_two_runs_are_their_slopes():
    game = linear_bandit([[0, 0], [1, 0], [0, 1]], [-1, -2])
    runs = {rule: iterate(game, 10**6, rule=rule) for rule in ("simultaneous", "alternating")}
    ax = figures.plot_rates(runs)
    slopes = [np.polyfit(*np.log(get_curve(ax, rule)[-150:]).T, 1)[0] for rule in runs]
    assert slopes == pytest.approx([-0.5, -1], abs=0.05)


def test_tracking_names_its_quantity_and_labels_short_logarithmic_axes():
    evidence = {"n0": [15, 600], "distance": [0.02, 0.004], "quantity": "residual in (5)"}
    ax = figures.plot_tracking(Check("tracking", "holds", "", evidence=evidence))
    assert ax.get_ylabel() == "residual in (5)" and "residual in (5)" in get_caption(ax)
    assert list(get_columns(ax)) == ["n0", "residual"]
    for ticks, (low, high) in ((ax.get_xticks(), ax.get_xlim()), (ax.get_yticks(), ax.get_ylim())):
        assert np.count_nonzero((low <= ticks) & (ticks <= high)) >= 2


def test_the_portrait_has_the_papers_switching_surface():
    ax = figures.plot_phase_portrait(load("three-arm"))
    surfaces = [item for item in ax.collections if getattr(item, "filled", True) is False]
    p = unproject_points(np.vstack([item.get_paths()[0].vertices for item in surfaces]))
    assert np.abs(p[:, 0] + 4 * p[:, 2] - 2 * p[:, 1]).max() < 5e-3
    assert np.ptp(p[:, 0]) == pytest.approx(2 / 3, abs=0.01)
    assert get_legend_labels(ax)[:3] == ["to arm 2", "to arm 3", "arm switches"]


def test_the_portraits_arrows_point_at_the_best_arm():
    arrows = figures.plot_phase_portrait(load("three-arm"), mu=[1, 0]).collections[-1]
    p = unproject_points(arrows.get_offsets())
    corners = np.where((p[:, [0]] + 4 * p[:, [2]] > 2 * p[:, [1]]), [0, 0], [1, 0])
    heading = corners - arrows.get_offsets()
    assert np.arctan2(arrows.V, arrows.U) == pytest.approx(np.arctan2(*heading.T[::-1]))


def test_equal_arms_share_a_region_of_the_portrait():
    ax = figures.plot_phase_portrait(linear_bandit([[1, 0], [0, 1], [0, 1]], [1, 0]))
    assert get_legend_labels(ax)[:2] == ["to arm 1", "to arm 2 or arm 3"]
    ax = figures.plot_phase_portrait(load("rock-paper-scissors"))
    assert get_legend_labels(ax)[:2] == ["all arms tie", "scenario switches"]


def test_vanilla_frank_wolfe_stalls_in_the_plot():
    game = bandit([1] + [0] * 9)
    runs = {rule: iterate(game, 10**5, rule=rule) for rule in ("simultaneous", "vanilla")}
    ax = figures.plot_value(runs, 1 / 32)
    ends = [get_curve(ax, rule)[-1, 1] for rule in runs]
    assert ends == pytest.approx([1 / 32, 0.025], rel=1e-2)


def test_the_solution_is_drawn_to_scale():
    drawn = figures.draw(solve(load("three-arm")))
    widths = {
        name: [bar.get_width() for bar in drawn[name].patches]
        for name in drawn.keys() - {"portrait"}
    }
    assert widths["allocation"] == pytest.approx([0, 2 / 3, 1 / 3])
    assert widths["skeptic"] == pytest.approx([1, 0])
    assert widths["balance"] == pytest.approx([2 / 9, 2 / 3])


def test_a_small_deviation_is_drawn_relative_to_the_chord():
    s = np.linspace(-1, 1, 21)
    for size, middle in ((1, 0), (1e-6, -1e-6)):
        evidence = {"offsets": s, "values": s + size * s**2, "scenario": 0}
        ax = figures.plot_witness(Check("concavity", "refuted", "", evidence=evidence))
        assert ax.lines[0].get_ydata()[10] == pytest.approx(middle)


def test_a_brief_increase_of_v_spans_the_axes():
    # With D = p1², from p1 = 0.1: p1 = 1 − 0.9e⁻ᵗ and V = 2 p1 (1 − p1).
    path = integrate(formula_game(["p1^2"], 2), until=5, p0=[0.1, 0.9])
    witness = {"time": 0.0, "until": 1e-3}
    (ax,) = figures.draw(
        Check("lyapunov", "refuted", "", witness=witness, evidence={"path": path})
    ).values()
    t, V = get_curve(ax, "$V$").T
    assert t[-1] == pytest.approx(2e-3)
    assert pytest.approx(1.8 * np.exp(-t) * (1 - 0.9 * np.exp(-t))) == V
    assert V[-1] - 0.18 * math.exp(-t[-1]) > 0.8 * np.ptp(ax.get_ylim())


@pytest.mark.parametrize("n_arms", [2, 3, 100])
def test_every_figure_fits_its_page(n_arms):
    rng = np.random.default_rng(n_arms)
    labels = [
        f"Treatment {arm}, with a LONG NAME that goes on and on and on" for arm in range(n_arms)
    ]
    game = linear_bandit(rng.normal(size=(n_arms, 3)), [1, 0, 0], labels=labels)
    path, run = integrate(game, until=2), iterate(game, 1000)
    drawn = [figures.plot_iterates(run, path), figures.plot_bracket(run)]
    for result in (path, solve(game), compare(run, path)):
        drawn += figures.draw(result).values()
    assert [ax.get_ylabel() or ax.get_xlabel() for ax in drawn if not is_within_figure(ax)] == []
    assert max(len(get_legend_labels(ax)) for ax in drawn if ax.get_legend()) <= 8


@pytest.mark.parametrize("n0, steps", [(10**5, 300), (20, 60), (2, 80), (3, 10**5)])
def test_tick_labels_do_not_overlap(n0, steps):
    ax = figures.plot_allocation(iterate(load("three-arm"), steps, n0))
    ax.figure.draw_without_rendering()
    labels = ax.get_xticklabels(which="both")
    low, high = ax.get_xlim()
    shown = [text for text in labels if text.get_text() and low <= text.get_position()[0] <= high]
    boxes = [text.get_window_extent() for text in shown]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * max(len(boxes), 1)


@pytest.mark.filterwarnings("error")
def test_stationary_results_can_be_drawn():
    game, cycle = load("three-arm"), load("rock-paper-scissors")
    at_rest = integrate(cycle, p0=[1 / 3] * 3, mu0=[1 / 3] * 3)
    for result in (integrate(game, until=0), iterate(game, 0), at_rest):
        assert all(map(is_within_figure, figures.draw(result).values()))


def test_invalid_arguments_are_rejected(path):
    with pytest.raises(ProblemError, match="three arms, but the game has 5"):
        figures.plot_phase_portrait(load("gaussian-5"))
    with pytest.raises(ProblemError, match="off the simplex"):
        figures.plot_phase_portrait(path.game, mu=[1, 1])
    with pytest.raises(ProblemError, match="no witness"):
        figures.plot_witness(Check("concavity", "proved", ""))
    with pytest.raises(ProblemError, match="Unknown strategy"):
        figures.plot_allocation(path, strategy="q")
    with pytest.raises(ProblemError, match="not a str"):
        figures.draw("three-arm")
