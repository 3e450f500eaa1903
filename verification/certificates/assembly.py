"""Join the modules of `checker` that a certificate needs into one standalone file."""

import ast
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

PACKAGE = "verification.certificates.checker"
ENTRY_POINT = 'if __name__ == "__main__":\n    sys.exit(main())\n'


def assemble_checker(content: Mapping[str, Any]) -> str:
    """Return the source of checker.py for the certificate `content`."""
    kinds = {claim["kind"] for claim in content["claims"]}
    is_bandit = content["problem"]["model"] not in ("formula", "matrix")
    is_needed = dict.fromkeys(("inputs", "arithmetic", "expressions", "claims"), True) | {
        "bandits": is_bandit or "counterexample" in kinds,
        "formulas": not is_bandit or "counterexample" in kinds,
        "concavity": "concavity" in kinds,
        "conjectures": "counterexample" in kinds,
    }
    imports: dict[str, set[str]] = {}
    sections: list[str] = []
    for name in (name for name in is_needed if is_needed[name]):
        source = files(PACKAGE).joinpath(f"{name}.py").read_text("utf-8")
        module = ast.parse(source)
        header = [node for node in module.body if isinstance(node, ast.Import | ast.ImportFrom)]
        for node in header:
            names = {alias.name for alias in node.names}
            if isinstance(node, ast.Import):
                imports |= {f"import {name}": set() for name in names}
            elif not str(node.module).startswith(PACKAGE):
                imports.setdefault(f"from {node.module} import ", set()).update(names)
        body = "\n".join(source.splitlines()[header[-1].end_lineno :]).strip()
        sections.append(f"# {len(sections) + 1}. {ast.get_docstring(module)}\n\n{body}")
    docstring = ast.get_docstring(
        ast.parse(files(PACKAGE).joinpath("__init__.py").read_text("utf-8"))
    )
    lines = "\n".join(prefix + ", ".join(sorted(imports[prefix])) for prefix in sorted(imports))
    return "\n\n\n".join([f'"""{docstring}\n"""\n\n{lines}', *sections, ENTRY_POINT])
