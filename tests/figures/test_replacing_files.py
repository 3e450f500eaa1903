import os

import pytest
from matplotlib.figure import Figure

import figures
from dynamics.storage import WriteError
from dynamics.storage.ownership import MANIFEST_NAME


def draw_line(height):
    ax = figures.subplots()
    ax.plot([0, 1], [0, height])
    return ax


def write_page(directory, height):
    section = figures.Section("a", "Title", figures={"line": draw_line(height)})
    return figures.write_page(directory / "page.html", "Title", "Lead", [section], {}, svg=True)


def read_tree(directory):
    return {file: file.read_bytes() for file in directory.rglob("*") if file.is_file()}


def test_an_edit_to_any_file_of_a_page_is_kept(tmp_path):
    write_page(tmp_path, 1)
    write_page(tmp_path, 2)
    outputs = {file: data for file, data in read_tree(tmp_path).items() if file.suffix}
    assert len(outputs) == 5
    for file, content in outputs.items():
        file.write_bytes(content + b"\n")
        before = read_tree(tmp_path)
        with pytest.raises(WriteError, match=file.name):
            write_page(tmp_path, 3)
        assert read_tree(tmp_path) == before
        file.write_bytes(content)


def test_outputs_without_a_manifest_are_replaced_and_backed_up(tmp_path):
    """Release 0.1.0 wrote the same files, and no manifest."""
    write_page(tmp_path, 1)
    for manifest in list(tmp_path.rglob(MANIFEST_NAME)):
        manifest.unlink()
    before, table = read_tree(tmp_path), tmp_path / "figures" / "line.csv"
    write_time = table.stat().st_mtime
    os.utime(table, (write_time + 60,) * 2)
    with pytest.raises(WriteError, match=r"line\.csv"):
        write_page(tmp_path, 2)
    os.utime(table, (write_time,) * 2)
    write_page(tmp_path, 2)
    for file, content in before.items():
        assert file.with_name(f"{file.name}.1.bak").read_bytes() == content != file.read_bytes()


def test_a_user_created_matplotlib_figure_is_refused(tmp_path):
    figure = Figure()
    figure.subplots().plot([0, 1])
    for suffix in ("png", "pdf"):
        figure.savefig(tmp_path / f"line.{suffix}")
    (tmp_path / "line.csv").write_text("x\n0\n1\n")
    with pytest.raises(WriteError, match=r"line\.png"):
        figures.save_figure(draw_line(1), tmp_path / "line")
