"""Finding the class of a tag. A saved file can hold only the classes that are registered."""

from functools import cached_property
from importlib import import_module
from importlib.metadata import entry_points

from dynamics.saved_format import SAVED_TYPES, SavedType
from dynamics.saved_types import MODULES


def find_saved_type(tag: str) -> SavedType:
    """Return the type with this tag, importing only the module that registers it."""
    if tag not in SAVED_TYPES and (module := MODULES.get(tag) or list_tag_modules().get(tag)):
        import_module(module)
    if tag not in SAVED_TYPES:
        raise ValueError(f"it holds the unknown kind {tag!r:.40}")
    return SAVED_TYPES[tag]


def list_tag_modules() -> dict[str, str]:
    """Return the module of each tag, including those of the entry points `fwsp.saved_types`."""
    tables = [point.load().MODULES for point in entry_points(group="fwsp.saved_types")]
    return {tag: module for table in tables for tag, module in table.items()} | MODULES


def is_lazy_attribute(cls: type, name: str) -> bool:
    """Return whether the attribute is computed on first use, and so is saved only once computed."""
    return isinstance(getattr(cls, name, None), cached_property)
