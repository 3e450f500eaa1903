"""The disk cache, seen from fresh processes that run a copy of the project."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import joblib
import numpy as np
import pytest

import dynamics
from dynamics._jit import Struct
from dynamics._jit.fingerprint import compute_fingerprint
from dynamics.arrays import Vector

ENTRY = """
from dynamics._jit import compiled
from dynamics.middle import twice

@compiled
def answer(x):
    return twice(x)
"""
MIDDLE = """
from dynamics._jit import kernel
from dynamics.formula import formula

@kernel
def apply_function(function, x):
    return function(x)

@kernel
def twice(x):
    return 2 * apply_function(formula, x)
"""
FORMULA = """
from dynamics._jit import kernel

@kernel
def formula(x):
    return x + {}
"""


@pytest.fixture
def package(tmp_path):
    source, package = Path(dynamics.__file__).parent, tmp_path / "dynamics"
    shutil.copytree(source / "_jit", package / "_jit")
    shutil.copy(source / "arrays.py", package)
    files = {"__init__": "", "entry": ENTRY, "middle": MIDDLE, "formula": FORMULA.format(1)}
    for name, text in files.items():
        (package / f"{name}.py").write_text(text)
    return package


def run_entry(package, cache, **environment):
    """The answer, and whether the process said that it was compiling."""
    done = subprocess.run(
        [sys.executable, "-B", "-c", "from dynamics.entry import answer; print(answer(1))"],
        cwd=package.parent,
        env=os.environ | {"FWSP_CACHE": str(cache)} | environment,
        capture_output=True,
        text=True,
        check=True,
    )
    return int(done.stdout), "compiling" in done.stderr


def test_code_is_compiled_once_and_never_stale(package, tmp_path):
    cache, before = tmp_path / "cache", sorted(package.rglob("*"))
    assert run_entry(package, cache) == (4, True)
    assert run_entry(package, cache) == (4, False)
    (package / "formula.py").write_text(FORMULA.format(2))
    assert run_entry(package, cache) == (6, True)
    assert sorted(package.rglob("*")) == before


def test_a_cache_that_cannot_be_written_costs_only_time(package):
    assert run_entry(package, package / "entry.py" / "under-a-file") == (4, True)


def test_a_damaged_entry_is_compiled_again(package, tmp_path):
    cache = tmp_path / "cache"
    run_entry(package, cache)
    (entry,) = cache.glob("*.bin")
    content = entry.read_bytes()
    middle = len(content) // 2
    flipped = content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]
    for damaged in (content[:middle], flipped):
        entry.write_bytes(damaged)
        assert run_entry(package, cache) == (4, True)
    assert run_entry(package, cache) == (4, False)


def test_numbas_cache_locator_setting_does_not_restore_stale_code(package, tmp_path):
    setting = {"NUMBA_CACHE_LOCATOR_CLASSES": "InTreeCacheLocator"}
    assert run_entry(package, tmp_path / "cache", **setting) == (4, True)
    (package / "formula.py").write_text(FORMULA.format(2))
    assert run_entry(package, tmp_path / "cache", **setting) == (6, True)


def test_two_processors_keep_separate_entries(package, tmp_path):
    cache, generic = tmp_path / "cache", {"NUMBA_CPU_NAME": "generic"}
    assert run_entry(package, cache) == (4, True)
    assert run_entry(package, cache, **generic) == (4, True)
    assert run_entry(package, cache) == (4, False)
    assert len(list(cache.glob("*.bin"))) == 2


SOURCE = """
from enum import IntEnum
from dynamics._jit import compiled, kernel, simd_kernel

SCALE = 2.0
TABLE = np.arange(2000.0)

class Status(IntEnum):
    DONE = 1

@kernel
def inner(x, shift=3):
    'A docstring.'
    return SCALE * x + TABLE[1000] + shift + Status.DONE + other.OFFSET  # A comment.

@compiled
def outer(x):
    return inner(x) if x < 4 else outer(x - 1)
"""


def fingerprint_source(source, offset=1):
    other = ModuleType("other")
    other.OFFSET = offset
    namespace = {"__name__": "example", "np": np, "other": other}
    exec(source, namespace)
    return compute_fingerprint(namespace["outer"])


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("SCALE = 2.0", "SCALE = 2.5"),
        ("np.arange(2000.0)", "np.where(np.arange(2000) == 1000, 0, np.arange(2000.0))"),
        ("DONE = 1", "DONE = 2"),
        ("shift=3", "shift=4"),
        ("+ shift", "- shift"),
        ("@kernel", "@simd_kernel"),
        ("TABLE[1000]", "TABLE[1001]"),
    ],
)
def test_fingerprint_covers_all_that_a_kernel_reads(old, new):
    assert fingerprint_source(SOURCE.replace(old, new)) != fingerprint_source(SOURCE)


def test_fingerprint_covers_module_attributes_and_ignores_documentation():
    assert fingerprint_source(SOURCE, offset=2) != fingerprint_source(SOURCE)
    edited = "\n\n" + SOURCE.replace("A docstring", "Other text").replace("A comment", "Other")
    assert fingerprint_source(edited) == fingerprint_source(SOURCE)


def test_fingerprint_covers_the_layout_of_a_nested_struct():
    def fingerprint_layout(**fields):
        inner = type("Inner", (Struct,), {"__annotations__": fields})
        outer = type("Outer", (Struct,), {"__annotations__": {"inner": inner}})
        return compute_fingerprint(outer._numba_type_)

    assert fingerprint_layout(a=int, b=Vector) == fingerprint_layout(a=int, b=Vector)
    assert fingerprint_layout(a=int, b=Vector) != fingerprint_layout(b=Vector, a=int)


SCHEDULED = """
import os, time
from pathlib import Path
from dynamics._jit import compiled, schedule_compilation

@compiled
def compute_first(x: int) -> int:
    return x + 1

@compiled
def compute_second(x: int) -> int:
    return x + 2

def call_both():
    schedule_compilation(compute_second)
    compute_first(1)
    deadline = time.monotonic() + 120
    while not any(Path(os.environ["FWSP_CACHE"]).glob("*second*")) and time.monotonic() < deadline:
        time.sleep(0.05)
    print(compute_second(1), len(compute_second.stats.cache_hits))
"""


@pytest.mark.skipif(joblib.cpu_count() < 2, reason="A worker starts only on an idle core.")
def test_a_worker_compiles_a_scheduled_function(package, tmp_path):
    (package / "scheduled.py").write_text(SCHEDULED)
    output = subprocess.check_output(
        [sys.executable, "-c", "from dynamics.scheduled import call_both; call_both()"],
        cwd=package.parent,
        env=os.environ | {"FWSP_CACHE": str(tmp_path / "cache")},
        text=True,
    )
    assert output == "3 1\n"
