"""The declared dependencies are the libraries that the source imports."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]
CONFIGURATION = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))


def normalize_name(requirement):
    return re.match(r"[\w-]+", requirement)[0].lower().replace("_", "-")


def list_imported_distributions():
    packages = CONFIGURATION["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    modules = set()
    for file in (file for package in packages for file in (ROOT / package).rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import):
                modules |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                modules.add(node.module)
    libraries = {name.partition(".")[0] for name in modules} - {*packages, *sys.stdlib_module_names}
    distributions = packages_distributions()
    return {normalize_name(distributions[library][0]) for library in libraries}


def test_declared_and_imported_libraries_agree():
    declared = {normalize_name(line) for line in CONFIGURATION["project"]["dependencies"]}
    cluster_extra = {"dask", "distributed"}
    assert list_imported_distributions() - cluster_extra == declared
