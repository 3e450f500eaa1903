"""The checksum of a saved result: its zip comment is the SHA-256 digest of all preceding bytes."""

import hashlib
import os
import zipfile
from pathlib import Path
from typing import BinaryIO

DIGEST_LENGTH = 64
PLACEHOLDER = b"0" * DIGEST_LENGTH
CHUNK_BYTES = 2**20
# The end record of a zip archive, whose last two bytes are the length of the comment.
END_RECORD_SIGNATURE, END_RECORD_LENGTH = b"PK\x05\x06", 22


def write_checksum(file: Path) -> None:
    """Replace the comment of a closed archive, which must be PLACEHOLDER, with the digest."""
    with file.open("rb+") as stream:
        stream.write(_compute_digest(stream))


def verify_checksum(archive: zipfile.ZipFile, stream: BinaryIO) -> None:
    """Raise ValueError if `archive`, opened on `stream`, is damaged.

    An archive without a comment, as release 0.1.0 wrote, has only the CRC of each member. zipfile
    verifies that at the end of the member, which a damaged array header keeps numpy from reaching.
    """
    stream.seek(-END_RECORD_LENGTH, os.SEEK_END)
    tail = stream.read()
    if tail.startswith(END_RECORD_SIGNATURE) and tail.endswith(b"\0\0"):
        if (name := archive.testzip()) is not None:
            raise ValueError(f"the checksum of {name!r:.40} does not match")
    elif _compute_digest(stream) != stream.read():
        raise ValueError("its checksum does not match")


def _compute_digest(stream: BinaryIO) -> bytes:
    """Hash all but the last DIGEST_LENGTH bytes, and leave `stream` positioned at those."""
    length = stream.seek(0, os.SEEK_END) - DIGEST_LENGTH
    stream.seek(0)
    digest = hashlib.sha256()
    for offset in range(0, length, CHUNK_BYTES):
        digest.update(stream.read(min(CHUNK_BYTES, length - offset)))
    return digest.hexdigest().encode()
