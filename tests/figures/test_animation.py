import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

import fwsp
from dynamics.storage import WriteError
from figures.simplex import project_points
from fwsp.cli.commands.algorithms import run_integrate


@pytest.fixture(scope="module")
def path():
    return fwsp.integrate(fwsp.load("three-arm"), until=4)


@pytest.mark.parametrize("name", ["three-arm", "gaussian-5"])
def test_both_panels_of_the_gif_move(name, tmp_path):
    file = tmp_path / "new" / "flow.gif"
    fwsp.animate_flow(fwsp.integrate(fwsp.load(name), until=2), file, frames=3)
    with Image.open(file) as image:
        first = np.array(image.convert("RGB"))
        image.seek(2)
        is_changed = (np.array(image.convert("RGB")) != first).any(axis=2)
    assert first[0, 0].tolist() == [255] * 3
    assert all(panel.any() for panel in np.hsplit(is_changed[100:], 2))


def test_the_marker_is_at_the_state_of_its_frame(path, tmp_path):
    animation = fwsp.animate_flow(path, frames=2)
    animation.save(tmp_path / "flow.gif", writer="pillow", dpi=30)
    marker = animation.figure.axes[0].lines[-1]
    assert np.allclose(marker.get_xydata(), project_points(path.p[-1]))


def test_a_users_file_is_not_overwritten(path, tmp_path):
    (file := tmp_path / "mine.gif").write_text("mine")
    with pytest.raises(WriteError):
        fwsp.animate_flow(path, file, frames=2)
    assert file.read_text() == "mine"


@pytest.mark.parametrize("options", [{"frames": 1}, {"fps": 0}, {"file": "flow.png"}])
def test_invalid_options_are_rejected(path, options):
    with pytest.raises(fwsp.ProblemError, match=next(iter(options))):
        fwsp.animate_flow(path, **options)


@pytest.mark.parametrize(("name", "exit_code"), [("flow.gif", 0), ("flow.mp4", 2)])
def test_the_command_writes_only_a_gif(name, exit_code, tmp_path):
    arguments = ["three-arm", "--until", "1", "--animate", str(tmp_path / name)]
    assert CliRunner().invoke(run_integrate, arguments).exit_code == exit_code
    assert (tmp_path / name).exists() == (exit_code == 0)
