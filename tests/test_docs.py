"""Runs the examples of each page of the manual in order, in an empty directory.

A pycon block is a doctest. In a console block each `$ fwsp` line must succeed, unless it is one
that may be shown to end in a refutation or an open question. Any lines below it must match its
whole standard output, up to whitespace, with `...` for omitted text.
A toml or csv block whose first line is `# name.toml` or `# name.csv` is written to that file.
"""

import doctest
import os
import re
import subprocess
import sysconfig
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
BLOCK = re.compile(r"^ *```(\w*)[^\n]*\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
NAMED_FILE = re.compile(r"# ([\w-]+\.(?:toml|csv))\n")
STATUSES = {
    **dict.fromkeys(("check", "falsify", "sweep"), (0, 1, 3)),
    **dict.fromkeys(("solve", "integrate", "derive"), (0, 3)),
}
COMMAND = re.compile(r"^\$ (fwsp\b(?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_page(page):
    text, names = page.read_text(encoding="utf-8"), {}
    for block in BLOCK.finditer(text):
        language, code = block[1], textwrap.dedent(block[2])
        if language in ("toml", "csv") and (named := NAMED_FILE.match(code)):
            Path(named[1]).write_text(code, encoding="utf-8")
        elif language == "pycon":
            names = run_python(code, names, page, text.count("\n", 0, block.start(2)))
        elif language == "console":
            for command, expected in COMMAND.findall(code):
                run_command(command, expected)


def run_python(code, names, page, line):
    test = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), line)
    report = []
    outcome = doctest.DocTestRunner(verbose=False, optionflags=FLAGS).run(
        test, out=report.append, clear_globs=False
    )
    assert not outcome.failed, "".join(report)
    return test.globs


def run_command(command, expected):
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    process = subprocess.run(
        command, shell=True, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    allowed = STATUSES.get(command.split()[1], (0,))
    assert process.returncode in allowed and "Traceback" not in process.stderr, (
        command,
        process.stderr,
    )
    if expected.strip():
        matches = doctest.OutputChecker().check_output(expected, process.stdout, FLAGS)
        assert matches, f"$ {command}\nExpected:\n{expected}\nGot:\n{process.stdout}"


@pytest.fixture(autouse=True)
def use_temporary_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run(page):
    run_page(page)


@pytest.mark.parametrize(
    "block, message",
    [
        ("pycon\n>>> 1 + 1\n3", "Expected"),
        ("console\n$ fwsp no-such-command", "No such command"),
        ("console\n$ fwsp --version\nfwsp 0.0...", "Expected"),
        ("console\n$ fwsp --help\nUsage: fwsp", "Expected"),
    ],
)
def test_a_wrong_example_fails(tmp_path, block, message):
    (tmp_path / "page.md").write_text(f"```{block}\n```\n")
    with pytest.raises(AssertionError, match=message):
        run_page(tmp_path / "page.md")


def test_an_ellipsis_omits_console_output(tmp_path):
    page = "```console\n$ fwsp --help\nUsage: fwsp ...\nCommands:\n...\n$ fwsp --version\n```\n"
    (tmp_path / "page.md").write_text(page)
    run_page(tmp_path / "page.md")
