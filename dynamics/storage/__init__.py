"""Saving and loading results in a format that holds no code, and writing files safely."""

from dynamics.storage.archive import load_result, save
from dynamics.storage.atomic import WriteError, write_atomically
from dynamics.storage.ownership import require_replaceable, write_outputs

__all__ = [
    "WriteError",
    "load_result",
    "require_replaceable",
    "save",
    "write_atomically",
    "write_outputs",
]
