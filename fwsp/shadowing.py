"""Detection of a user's module that has the name of one of fwsp's packages."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path


@cache
def validate_package_origin(package: str) -> None:
    """Raise ImportError if importing `package` would run a file that is not part of fwsp."""
    expected = Path(__file__).parents[1] / package / "__init__.py"
    try:
        origin = getattr(find_spec(package), "origin", None)
    except ValueError:  # A module of that name was created without an import.
        origin = None
    if origin is None or Path(origin).resolve() != expected.resolve():
        raise ImportError(
            f"{origin or 'Another module'} shadows fwsp's package {package!r}: "
            "rename it, or run from another directory."
        )
