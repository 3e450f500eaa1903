"""A disk cache for compiled functions that never serves stale or damaged code.

numba's own cache watches only the file that defines a function, shares one index file between
processors, and can be redirected by an environment variable. Here each entry is one file with a
checksum, named by the fingerprint of the function, its signature and the processor. A lock on each
entry lets several processes divide the compilation among them.
"""

import hashlib
import os
import pickle
import sys
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from pathlib import Path
from typing import Any

from numba.core import serialize, sigutils
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from platformdirs import user_cache_path

from dynamics._jit import scheduling
from dynamics._jit.fingerprint import compute_fingerprint

_CHECKSUM_SIZE = hashlib.sha256().digest_size
# A process that holds a lock for longer is taken to be suspended, and its entry is compiled again.
LOCK_TIMEOUT_SECONDS = 60


def attach_cache(dispatcher: Any) -> None:
    """Give a numba dispatcher this cache, unless a private interface that it needs is absent."""
    if hasattr(CompileResult, "_rebuild") and hasattr(CompileResult, "_reduce"):
        dispatcher._cache = disk_cache = _DiskCache(dispatcher.py_func)
        compile_signature = dispatcher.compile

        def compile_and_unlock(signature: Any) -> Any:
            with disk_cache.locks:
                return compile_signature(signature)

        dispatcher.compile = compile_and_unlock


class _DiskCache(NullCache):
    """The cache of one numba dispatcher. An entry that cannot be read is compiled again."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self.locks = function, ExitStack()

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        """Return the compiled function, or None with the entry locked if it must be compiled."""
        entry = self._locate_entry(signature, context.codegen())
        if (payload := _read_entry(entry)) is None:
            _announce_compilation()
            self._lock_entry(entry)
            payload = _read_entry(entry)
        return None if payload is None else CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, result: CompileResult) -> None:
        """Store the compiled function, unless it holds addresses that only this process has."""
        if result.library.has_dynamic_globals:
            return
        entry = self._locate_entry(signature, result.codegen)
        payload = serialize.dumps(result._reduce())
        temporary = entry.with_name(f".{uuid.uuid4().hex}")
        with suppress(OSError):
            try:
                temporary.write_bytes(hashlib.sha256(payload).digest() + payload)
                temporary.replace(entry)
            finally:
                temporary.unlink(missing_ok=True)

    def _lock_entry(self, entry: Path) -> None:
        """Lock `entry`. While another process compiles it, compile other scheduled functions."""
        from filelock import FileLock, Timeout

        lock = FileLock(entry.parent / "locks" / entry.stem)
        with suppress(OSError, NotImplementedError):  # The directory may be read-only.
            Path(lock.lock_file).parent.mkdir(parents=True, exist_ok=True)
            try:
                self.locks.enter_context(lock.acquire(blocking=False))
            except Timeout:
                scheduling.compile_scheduled_functions(self._function, entry.exists)
                self.locks.enter_context(lock.acquire(timeout=LOCK_TIMEOUT_SECONDS))
            else:
                scheduling.start_workers(self._function)

    def _locate_entry(self, signature: Any, codegen: Any) -> Path:
        arguments = tuple(sigutils.normalize_signature(signature)[0])
        key = compute_fingerprint(self._function, arguments, codegen.magic_tuple())
        directory = os.environ.get("FWSP_CACHE") or user_cache_path("fwsp")
        return Path(directory, f"{self._function.__name__}-{key}.bin")


def _read_entry(entry: Path) -> bytes | None:
    with suppress(OSError):
        content = entry.read_bytes()
        if hashlib.sha256(content[_CHECKSUM_SIZE:]).digest() == content[:_CHECKSUM_SIZE]:
            return content[_CHECKSUM_SIZE:]
    return None


@cache
def _announce_compilation() -> None:
    print("fwsp: compiling; later runs will start at once.", file=sys.stderr, flush=True)
