"""The results of finished tasks on disk, so that an interrupted job resumes."""

import hashlib
import io
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from dynamics.errors import ProblemError
from dynamics.jobs.digest import compute_code_digest
from dynamics.storage.encoding import Decoder, Encoder

TaskKey = int | str
"""Identifies a task within its job, and is valid as a file name."""

CHECKSUM_BYTES = hashlib.sha256().digest_size


class ResultCache:
    """A directory with one entry for each finished task of one job.

    The directory is named by a digest of the job's inputs and code, so the entries of other jobs
    and other releases are never read, replaced or deleted. An entry is a checksum, a line of JSON
    and the arrays that it refers to. The checksum covers the digest and the key too, so an entry
    that is incomplete, damaged or copied from elsewhere counts as missing.

    Parameters
    ----------
    parent_directory : Path
        Where the job's directory is created.
    label : str
        The readable prefix of the directory's name.
    inputs : object
        Everything but the key and the code that determines a task's result.
    packages : tuple of str
        The packages whose code the tasks run, as for `compute_code_digest`.
    """

    def __init__(
        self, parent_directory: Path, label: str, inputs: object, packages: tuple[str, ...]
    ) -> None:
        self.packages, self.code_digest = packages, compute_code_digest(packages)
        self.job_digest = joblib.hash((inputs, self.code_digest), hash_name="sha1")
        prefix = re.sub(r"[^a-z0-9]+", "-", label.lower())[:40]
        self.directory = parent_directory / f"{prefix}-{self.job_digest}"
        self.directory.mkdir(parents=True, exist_ok=True)

    def save_result(self, key: TaskKey, result: object) -> None:
        """Store `result`, which may be any value that a saved result can hold."""
        if compute_code_digest(self.packages) != self.code_digest:
            raise ProblemError(
                "fwsp's code changed after it was imported, so a worker process runs another "
                "version than its parent: restart Python."
            )
        encoder, buffer = Encoder(), io.BytesIO()
        document = [encoder.encode(result), encoder.objects, len(encoder.arrays)]
        buffer.write(json.dumps(document).encode() + b"\n")
        for array in encoder.arrays:
            np.save(buffer, array, allow_pickle=False)
        file, payload = self._get_path(key), buffer.getvalue()
        try:
            # The checksum makes the write atomic for readers, without an fsync for each task.
            file.write_bytes(self._compute_checksum(key, payload) + payload)
        except OSError as error:
            raise ProblemError(f"Cannot write {file}: {error.strerror}.") from None

    def load_results(self, keys: Iterable[TaskKey]) -> dict[TaskKey, Any]:
        """Return the stored result of each of `keys` that has an intact entry."""
        results = {}
        for key in keys:
            try:
                content = self._get_path(key).read_bytes()
            except OSError:
                continue
            checksum, payload = content[:CHECKSUM_BYTES], content[CHECKSUM_BYTES:]
            if checksum == self._compute_checksum(key, payload):
                buffer = io.BytesIO(payload)
                result, objects, array_count = json.loads(buffer.readline())
                arrays = [np.load(buffer, allow_pickle=False) for _ in range(array_count)]
                results[key] = Decoder(objects, arrays.__getitem__).decode(result)
        return results

    def _get_path(self, key: TaskKey) -> Path:
        return self.directory / f"{key}.entry"

    def _compute_checksum(self, key: TaskKey, payload: bytes) -> bytes:
        return hashlib.sha256(f"{self.job_digest} {key}\n".encode() + payload).digest()
