"""The bundled examples. Each is a problem file whose first line describes it."""

from pathlib import Path

from dynamics.inputs import validate_choice

EXAMPLE_FILES = {
    file.stem: file
    for file in sorted(Path(__file__).with_name("examples").glob("*.toml"), key=lambda f: f.stem)
}


def examples() -> dict[str, str]:
    """List the bundled example problems.

    Returns
    -------
    dict of str to str
        A one-line description of each example, by the name that `load` accepts.

    Examples
    --------
    >>> import fwsp
    >>> "three-arm" in fwsp.examples()
    True
    """
    return {
        name: file.read_text(encoding="utf-8").partition("\n")[0].removeprefix("# ")
        for name, file in EXAMPLE_FILES.items()
    }


def example_file(name: str) -> Path:
    """Return the path of a bundled example's problem file.

    Parameters
    ----------
    name : str
        A name from `examples`, in any letter case.

    Returns
    -------
    pathlib.Path
        The TOML file, which may be copied as a template.

    Raises
    ------
    ProblemError
        If there is no such example.

    Examples
    --------
    >>> import fwsp
    >>> fwsp.example_file("three-arm").name
    'three-arm.toml'
    """
    return EXAMPLE_FILES[validate_choice("example", name, EXAMPLE_FILES)]
