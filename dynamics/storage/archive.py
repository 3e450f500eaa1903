"""The saved file: a zip archive of one JSON document and the arrays that it refers to."""

import json
import math
import os
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from dynamics.arrays import Array
from dynamics.errors import ProblemError
from dynamics.problems.files import DAMAGED_NPY, create_read_error
from dynamics.results import Result
from dynamics.storage.atomic import write_atomically
from dynamics.storage.checksum import PLACEHOLDER, verify_checksum, write_checksum
from dynamics.storage.ownership import require_replaceable

FORMAT = "fwsp-result"
VERSION = 1
DOCUMENT = "result.json"
MAX_BYTES = 2**32
# Each of these can cost more than the run or path that it describes.
DEFERRED_ATTRIBUTES = ("gap", "error")

# What a damaged or foreign file raises in zipfile, json, numpy and the decoder.
_DECODING_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
    *(LookupError, AttributeError, ArithmeticError, *DAMAGED_NPY),
)


def save(result: Result | Sequence[Result], file: str | os.PathLike[str]) -> Path:
    """Write a result, or a list of results, to a file.

    The file holds data only, and is written atomically. If the `gap` or `error` of a run or a path
    has not been used yet, the loaded result computes it on first use.

    Parameters
    ----------
    result : Result or list of Result
        What `solve`, `integrate`, `iterate`, `learn`, `check` or a similar function returned.
    file : str or os.PathLike
        The destination, by convention with the suffix ``.fwsp``. Missing directories are created.

    Returns
    -------
    pathlib.Path
        The path of the file.

    Raises
    ------
    WriteError
        If `file` has content other than a saved result, or the write fails.
    ProblemError
        If `result` holds a value that cannot be saved, or is larger than 4 GB.

    Examples
    --------
    >>> import fwsp, tempfile
    >>> solution = fwsp.solve(fwsp.load("three-arm"))
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     fwsp.save(solution, f"{directory}/solution.fwsp").name
    'solution.fwsp'
    """
    from dynamics.storage.encoding import Encoder

    require_replaceable(Path(file), is_saved_result)
    for item in result if isinstance(result, (list, tuple)) else [result]:
        if not isinstance(item, Result):
            raise ProblemError(f"Only results can be saved, not {type(item).__name__}.")
        _compute_lazy_attributes(item)
    encoder = Encoder()
    document = {"format": FORMAT, "version": VERSION, "fwsp": version("fwsp"), "checksum": "sha256"}
    document |= {"result": encoder.encode(result), "objects": encoder.objects}
    with write_atomically(file) as temporary:
        with zipfile.ZipFile(temporary, "w") as archive:
            archive.comment = PLACEHOLDER
            with archive.open(DOCUMENT, "w", force_zip64=True) as member:
                member.write(json.dumps(document, allow_nan=False).encode())
            for index, array in enumerate(encoder.arrays):
                with archive.open(f"{index}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, (1, 0), allow_pickle=False)
            _validate_size(archive, Path(file))
        write_checksum(temporary)
    return Path(file)


def _compute_lazy_attributes(result: Result) -> None:
    """Compute what is saved, which is everything if the game cannot be rebuilt after loading."""
    game = getattr(result, "game", None)
    can_defer = game is not None and "model" in game.problem
    for name in result.exported:
        if not (can_defer and name in DEFERRED_ATTRIBUTES):
            getattr(result, name)


def load_result(file: str | os.PathLike[str]) -> Result | list[Result]:
    """Read a result that `save` or the option ``--save`` wrote. No code from the file is run.

    Parameters
    ----------
    file : str or os.PathLike
        A saved result from this release or an earlier one.

    Returns
    -------
    Result or list of Result
        An object of the class that was saved.

    Raises
    ------
    ProblemError
        If `file` is unreadable, damaged, not a saved result, or in a later version of the format.

    Examples
    --------
    >>> import fwsp, tempfile
    >>> solution = fwsp.solve(fwsp.load("three-arm"))
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     loaded = fwsp.load_result(fwsp.save(solution, f"{directory}/solution.fwsp"))
    >>> round(loaded.value, 6)
    0.222222
    """
    from dynamics.storage.encoding import Decoder

    with _open_archive(Path(file)) as (archive, document):
        decoder = Decoder(document["objects"], lambda index: _read_array(archive, index))
        return decoder.decode(document["result"])


def is_saved_result(file: Path) -> bool:
    """Return whether `file` is as `save` wrote it: not damaged, repacked or added to."""
    try:
        with _open_archive(file) as (archive, document):
            names = archive.namelist()
            expected_names = [DOCUMENT, *(f"{index}.npy" for index in range(len(names) - 1))]
            return names == expected_names and bool(archive.comment) == ("checksum" in document)
    except ProblemError:
        return False


@contextmanager
def _open_archive(file: Path) -> Iterator[tuple[zipfile.ZipFile, dict[str, Any]]]:
    """Yield the verified archive and its document. Damage in the block raises ProblemError too."""
    try:
        with file.open("rb") as stream, zipfile.ZipFile(stream) as archive:
            _validate_size(archive, file)
            verify_checksum(archive, stream)
            document = json.loads(archive.read(DOCUMENT))
            _validate_format(document, file)
            yield archive, document
    except OSError as error:
        raise create_read_error(file, error) from None
    except ProblemError:
        raise
    except _DECODING_ERRORS as error:
        raise ProblemError(f"{file.name} is not a saved result, or is damaged: {error}.") from None


def _validate_size(archive: zipfile.ZipFile, file: Path) -> None:
    if sum(member.file_size for member in archive.infolist()) > MAX_BYTES:
        raise ProblemError(f"{file.name} is over the limit of {MAX_BYTES // 2**30} GB.")


def _validate_format(document: dict[str, Any], file: Path) -> None:
    if document["format"] != FORMAT:
        raise ValueError("its format has another name")
    if document["version"] != VERSION:
        raise ProblemError(
            f"{file.name} is in version {document['version']!r:.20} of the format, and this fwsp "
            f"reads version {VERSION}; use fwsp {document['fwsp']:.20} or later."
        )


def _read_array(archive: zipfile.ZipFile, index: int) -> Array:
    name = f"{index}.npy"
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, _, dtype = np.lib.format.read_array_header_1_0(member)
        # numpy allocates what the header declares before it reads.
        if member.tell() + math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size:
            raise ValueError(f"the size of {name} does not match its header")
        member.seek(0)
        return np.lib.format.read_array(member, allow_pickle=False)
