"""Replacing only files that fwsp wrote and that nobody has modified since.

A CSV file cannot hold a marker, so each output directory has a manifest with the SHA-256 digest
and the name of each file written there. It is only appended to, and before the file is replaced, so
an interruption or a concurrent run never leaves an output without its entry.
"""

import hashlib
import itertools
import logging
import shutil
import stat
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

from dynamics.storage.atomic import WriteError, report_write_errors, write_atomically
from dynamics.storage.signatures import has_output_signature

MANIFEST_NAME = ".fwsp-manifest"


def require_replaceable(file: Path, is_output: Callable[[Path], bool] | None = None) -> None:
    """Raise WriteError unless `file` is absent, empty or an unmodified output of fwsp.

    Parameters
    ----------
    file : Path
        The file that is about to be written.
    is_output : callable, optional
        Recognises a format that carries its own checksum. By default the manifest decides.

    Raises
    ------
    WriteError
        If `file` is read-only, is not a regular file, or has content that fwsp did not write.

    Examples
    --------
    >>> require_replaceable(Path("absent.csv"))
    """
    with report_write_errors(file):
        if not file.exists():
            return
        status = file.stat()
        if not stat.S_ISREG(status.st_mode):
            cause = "it is not a regular file"
        elif not status.st_mode & stat.S_IWUSR:
            cause = "it is read-only"
        elif status.st_size and not (is_output or _is_output)(file):
            cause = "fwsp did not write it, or it has been modified since"
        else:
            return
    raise WriteError(f"Refusing to replace {file}: {cause}. Move it, or choose another path.")


def write_outputs(contents: Mapping[Path, bytes]) -> None:
    """Write each file atomically. None is replaced until all are checked and staged.

    Parameters
    ----------
    contents : mapping of Path to bytes
        The new content of each file.

    Raises
    ------
    WriteError
        If `require_replaceable` refuses a file, or a write fails.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_outputs({Path(directory, "table.csv"): b"1,2"})
    ...     Path(directory, "table.csv").read_text()
    '1,2'
    """
    for file in contents:
        require_replaceable(file)
    with ExitStack() as staged:
        for file, content in contents.items():
            staged.enter_context(write_atomically(file)).write_bytes(content)
        for file, content in contents.items():
            with report_write_errors(file):
                digest = hashlib.sha256(content).hexdigest()
                if file.exists() and file.stat().st_size:
                    _back_up_if_unrecorded(file, digest)
                _record_digest(file, digest)


def _is_output(file: Path) -> bool:
    digest = _compute_digest(file)
    entries = _read_manifest(file)
    if any(name == _encode_name(file) for _, name in entries):
        return (digest, _encode_name(file)) in entries
    return has_output_signature(file)


def _back_up_if_unrecorded(file: Path, new_digest: str) -> None:
    """Copy a file that only its signature identifies, since a signature cannot reveal an edit."""
    digest = _compute_digest(file)
    if digest == new_digest or (digest, _encode_name(file)) in _read_manifest(file):
        return
    candidates = (file.with_name(f"{file.name}.{index}.bak") for index in itertools.count(1))
    backup = next(path for path in candidates if not (path.exists() or path.is_symlink()))
    with write_atomically(backup) as temporary:
        shutil.copyfile(file, temporary)
    _record_digest(file, digest)
    logging.getLogger(__name__).warning("Kept the previous %s as %s", file, backup.name)


def _record_digest(file: Path, digest: str) -> None:
    if (digest, _encode_name(file)) not in _read_manifest(file):
        manifest = file.with_name(MANIFEST_NAME)
        with report_write_errors(manifest), manifest.open("ab") as stream:
            # The newline comes first, so that an entry never continues a truncated one.
            stream.write(f"\n{digest} {_encode_name(file)}".encode())


def _read_manifest(file: Path) -> set[tuple[str, str]]:
    """Return the (digest, encoded name) entries of the directory that contains `file`."""
    manifest = file.with_name(MANIFEST_NAME)
    lines = manifest.read_text("latin-1").splitlines() if manifest.exists() else []
    return {line.partition(" ")[::2] for line in lines}


def _encode_name(file: Path) -> str:
    return quote(file.name, errors="surrogateescape")


def _compute_digest(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
