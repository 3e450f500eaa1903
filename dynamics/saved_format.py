"""The declaration that maps a class to its record in a saved file."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

Class = TypeVar("Class", bound=type)


class SavedType(NamedTuple):
    """A class, its tag in a saved file, and the attribute that holds each saved field."""

    cls: type
    tag: str
    attributes: dict[str, str]


SAVED_TYPES: dict[type | str, SavedType] = {}
"""The types registered so far, each under both its class and its tag."""


def register_saved_type(tag: str, fields: str, /, **renamed: str) -> Callable[[Class], Class]:
    """Return a decorator that lets a dataclass or a named tuple be saved.

    The tag and the field names belong to the file format and never change. When an attribute is
    renamed, its field moves from `fields` to `renamed`. Every attribute must be mapped, including
    each `cached_property`. The `saved_types` module of the package names the module of each tag.

    Parameters
    ----------
    tag : str
        The name of the type in a saved file.
    fields : str
        The space-separated fields whose attribute has the same name.
    **renamed : str
        The other fields, as ``field="attribute"``.
    """

    def register_class(cls: Class) -> Class:
        attributes = {name: name for name in fields.split()} | renamed
        SAVED_TYPES[cls] = SAVED_TYPES[tag] = SavedType(cls, tag, attributes)
        return cls

    return register_class
