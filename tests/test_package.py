"""`import fwsp` and `python -m fwsp`."""

import subprocess
import sys

import pytest

import dynamics
import figures
import fwsp
import verification


def run_python(directory, *arguments):
    return subprocess.run(
        [sys.executable, *arguments], cwd=directory, capture_output=True, text=True
    )


def test_fwsp_exports_every_public_name_once():
    packages = (dynamics, verification, figures)
    exports = [(name, getattr(package, name)) for package in packages for name in package.__all__]
    assert sorted(name for name, _ in exports) == dir(fwsp) == sorted(set(fwsp.__all__))
    assert all(getattr(fwsp, name) is value for name, value in exports)
    assert not hasattr(fwsp, "missing")


def test_importing_fwsp_imports_no_numerical_library(tmp_path):
    code = "import fwsp, sys; dir(fwsp); print({'numpy', 'numba', 'sympy'} & set(sys.modules))"
    assert run_python(tmp_path, "-c", code).stdout == "set()\n"


@pytest.mark.parametrize(
    ("arguments", "status"),
    [(("-c", "import fwsp; fwsp.plot_flow"), 1), (("-m", "fwsp", "examples"), 2)],
)
def test_a_shadowing_module_is_named_and_not_run(tmp_path, arguments, status):
    (tmp_path / "figures.py").write_text("print('executed')")
    process = run_python(tmp_path, *arguments)
    assert (process.returncode, process.stdout) == (status, "")
    assert "figures.py shadows fwsp's package 'figures'" in process.stderr


def test_a_directory_named_figures_shadows_nothing(tmp_path):
    (tmp_path / "figures").mkdir()
    assert run_python(tmp_path, "-m", "fwsp", "examples").returncode == 0
