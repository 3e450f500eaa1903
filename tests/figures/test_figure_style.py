import csv
import re
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib
import matplotlib.style
import pytest
from matplotlib.figure import Figure
from PIL import Image

import figures
from dynamics import bandit, integrate, solve
from figures.files import attach_data
from figures.palette import get_line_style
from figures.style import styled

SPECIAL_LABELS = ["_hidden", "$5 or $6", r"\$x^$ <b>", "=1+1", "two\nlines"]


def read_csv_rows(file):
    with file.open(encoding="utf-8", newline="") as stream:
        return list(csv.DictReader(stream))


def get_rendered_texts(ax, directory):
    with styled(), matplotlib.rc_context({"svg.fonttype": "none"}):
        Figure.savefig(ax.figure, directory / "text.svg")
    texts = ElementTree.parse(directory / "text.svg").iter("{http://www.w3.org/2000/svg}text")
    return {text.text.strip() for text in texts}


@pytest.fixture(scope="module")
def special_label_solution():
    return bandit([1, 0.8, 0.6, 0.4, 0], labels=SPECIAL_LABELS)


def test_a_figure_is_one_column_wide_with_embedded_truetype_fonts(special_label_solution, tmp_path):
    ax = figures.plot_lyapunov(integrate(special_label_solution, until=1))
    png, pdf, table = figures.save_figure(ax, tmp_path / "new" / "v1.5")
    names = {file.name for file in table.parent.iterdir()}
    assert names == {"v1.5.png", "v1.5.pdf", "v1.5.csv", ".fwsp-manifest"}
    with Image.open(png) as image:
        assert image.width == 3.25 * 300
    ax.figure.savefig(tmp_path / "direct.pdf")
    for content in (pdf.read_bytes(), (tmp_path / "direct.pdf").read_bytes()):
        assert b"/FontFile2" in content
        assert b"/Type3" not in content
        assert re.search(rb"/MediaBox \[ 0 0 234 ", content)


def test_saving_again_gives_the_same_bytes(special_label_solution, tmp_path):
    best = solve(special_label_solution)
    first, second = (
        figures.save_figure(figures.plot_solution(best), tmp_path / stem, svg=True) for stem in "ab"
    )
    assert first[-1].suffix == ".svg"
    assert [file.read_bytes() for file in first] == [file.read_bytes() for file in second]


def test_global_settings_are_unchanged_and_need_no_latex(special_label_solution, tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "pdf.fonttype": 3}):
        before = matplotlib.rcParams.copy()
        ax = figures.plot_solution(solve(special_label_solution))
        figures.save_figure(ax, tmp_path / "figure")
        assert matplotlib.rcParams.copy() == before
    assert ax.xaxis.label.get_fontsize() == 9


def test_a_figure_shows_in_a_notebook_without_pyplot():
    script = (
        "import sys, figures; ax = figures.subplots();"
        "print(ax._repr_png_()[1:4], ax.figure._repr_png_()[1:4]);"
        "print('matplotlib.pyplot' in sys.modules)"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert output.stdout.split() == ["b'PNG'", "b'PNG'", "False"]


def test_a_user_created_figure_keeps_its_fonts_layout_and_resolution(
    special_label_solution, tmp_path
):
    figure = Figure(dpi=80, layout="tight")
    ax, engine = figure.add_subplot(), figure.get_layout_engine()
    assert figures.plot_solution(solve(special_label_solution), ax) is ax
    pdf = figures.save_figure(ax, tmp_path / "own")[1]
    assert ax.xaxis.label.get_fontfamily() == matplotlib.rcParams["font.family"]
    assert (figure.dpi, figure.get_layout_engine()) == (80, engine)
    assert b"/Type3" not in pdf.read_bytes()


@pytest.mark.parametrize("plot", ["plot_allocation", "plot_solution"])
def test_labels_are_shown_as_typed(special_label_solution, plot, tmp_path):
    result = (
        solve(special_label_solution)
        if plot == "plot_solution"
        else integrate(special_label_solution, until=1)
    )
    ax = getattr(figures, plot)(result)
    assert get_rendered_texts(ax, tmp_path) >= {*SPECIAL_LABELS[:4], "two lines"}


def test_labels_that_are_truncated_are_numbered():
    doses = [f"Pembrolizumab and chemotherapy, then {mg} mg every three weeks" for mg in (1, 2, 4)]
    drawn = figures.draw(solve(bandit([1, 0.8, 0.5], labels=doses)))
    for name, starts in (("allocation", "arm"), ("balance", "scenario")):
        for number, text in enumerate(drawn[name].get_yticklabels(), 1):
            assert text.get_text().startswith(f"{starts} {number}: Pembrolizumab")
    triangle = drawn["portrait"]
    triangle.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in (*triangle.texts, triangle.get_legend())]
    assert [box.count_overlaps(boxes) for box in boxes] == [1] * 5


@pytest.mark.filterwarnings("error")
def test_a_label_with_missing_glyphs_is_replaced_by_its_number(tmp_path):
    ax = figures.plot_solution(solve(bandit([1, 0], labels=["Контроль", "対照群"])))
    assert get_rendered_texts(ax, tmp_path) >= {"Контроль", "arm 2"}
    table = figures.save_figure(ax, tmp_path / "figure")[2]
    assert [row["label"] for row in read_csv_rows(table)] == ["Контроль", "対照群"]


def test_the_users_style_is_ignored(special_label_solution, tmp_path):
    def picture():
        return figures.save_figure(
            figures.plot_balance(solve(special_label_solution)), tmp_path / "a"
        )[0].read_bytes()

    usual = picture()
    with matplotlib.style.context("dark_background"):
        assert picture() == usual


def test_csv_labels_are_escaped_for_spreadsheets_and_pgfplots(tmp_path):
    ax = figures.subplots()
    attach_data(ax, "", {"=cmd()": [-1.5, 0.1], "label": ["=1+1", " @x", 'a,"b" 5% {']})
    assert read_csv_rows(figures.save_figure(ax, tmp_path / "table")[2]) == [
        {"cmd": "-1.5", "label": "'=1+1"},
        {"cmd": "0.1", "label": "'@x"},
        {"cmd": "nan", "label": r"a\symbol{44}''b'' 5\% \{"},
    ]


def test_any_axes_give_their_lines_as_csv(tmp_path):
    ax = figures.subplots()
    ax.plot([1, 2], [1 / 3, 4], label="my curve")
    first = read_csv_rows(figures.save_figure(ax, tmp_path / "lines")[2])[0]
    assert {name: float(cell) for name, cell in first.items()} == {
        "x1_my_curve": 1,
        "y1_my_curve": 1 / 3,
    }


def test_curves_differ_without_colour():
    assert len({get_line_style(index)["linestyle"] for index in range(9)}) == 9
