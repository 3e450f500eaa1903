"""Writing a file so that a reader sees all of the old content or all of the new."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dynamics.errors import ProblemError


class WriteError(ProblemError, OSError):
    """A write failed or was refused. The message names the file, whose content is unchanged.

    It is both a `ProblemError` and an `OSError`.

    Examples
    --------
    >>> from dynamics.storage import WriteError
    >>> issubclass(WriteError, OSError)
    True
    """


@contextmanager
def report_write_errors(file: Path) -> Iterator[None]:
    """Raise an OSError from the block as a WriteError that names `file`."""
    try:
        yield
    except WriteError:
        raise
    except OSError as error:
        raise WriteError(f"Cannot write {file}: {error.strerror or error}.") from error


@contextmanager
def write_atomically(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Provide a temporary file that replaces `path` if the ``with`` block succeeds.

    A symbolic link is followed, and an existing file keeps its permissions. Any file is replaced:
    use `write_outputs` for a path that may hold a user's file.

    Parameters
    ----------
    path : str or os.PathLike
        The destination. Missing directories are created.

    Yields
    ------
    pathlib.Path
        The temporary path to write to, which has the suffix of `path`.

    Raises
    ------
    WriteError
        If the block or the replacement raises an OSError.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     with write_atomically(f"{directory}/notes.txt") as temporary:
    ...         temporary.write_text("done")
    4
    """
    with report_write_errors(Path(path)):
        target = Path(os.path.realpath(path))
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary = target.with_name(f".{uuid.uuid4().hex}{Path(path).suffix}")
        try:
            yield temporary
            with temporary.open("rb+") as stream:
                os.fsync(stream.fileno())
            if target.exists():
                shutil.copymode(target, temporary)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
