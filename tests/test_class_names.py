"""A class name identifies one class in the whole project."""

import re
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGES = ("dynamics", "verification", "figures", "paper_repro", "fwsp")


def test_no_two_classes_share_a_name():
    files = [file for package in PACKAGES for file in (ROOT / package).rglob("*.py")]
    source = "\n".join(file.read_text(encoding="utf-8") for file in files)
    counts = Counter(re.findall(r"^class _?(\w+)", source, re.MULTILINE))
    assert counts["Game"] == 1
    assert [name for name, count in counts.items() if count > 1] == []
