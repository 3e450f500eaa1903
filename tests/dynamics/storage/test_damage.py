"""Damage to a saved result is detected, and `save` replaces only an intact saved result."""

import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest

from dynamics import ProblemError
from dynamics.storage import WriteError, load_result, save
from verification import Check

RELEASED_DIRECTORY = Path(__file__).parents[2] / "reference" / "saved-v1"


def create_result(array):
    return Check("name", "holds", "detail", evidence={"array": array})


def flip_each_bit(file, offsets):
    """Yield while `file` has exactly one flipped bit."""
    content = file.read_bytes()
    with file.open("rb+", buffering=0) as stream:
        for offset in offsets:
            for mask in (1, 2, 4, 8, 16, 32, 64, 128, 0):
                stream.seek(offset)
                stream.write(bytes([content[offset] ^ mask]))
                if mask:
                    yield


def test_every_flipped_bit_and_every_truncation_is_detected(tmp_path):
    file = save(create_result(np.eye(2)), tmp_path / "result.fwsp")
    content = file.read_bytes()
    for _ in flip_each_bit(file, range(len(content))):
        with pytest.raises(ProblemError):
            load_result(file)
    assert load_result(file).evidence["array"].tolist() == [[1, 0], [0, 1]]
    for damaged in [content + b"\0", *(content[:length] for length in range(len(content)))]:
        file.write_bytes(damaged)
        with pytest.raises(ProblemError):
            load_result(file)


def test_a_flipped_bit_in_an_array_header_of_a_released_file_is_detected(tmp_path):
    file = shutil.copyfile(RELEASED_DIRECTORY / "iterate.fwsp", tmp_path / "result.fwsp")
    with zipfile.ZipFile(file) as archive:
        largest = max(archive.infolist()[1:], key=lambda member: member.file_size)
    start = file.read_bytes().index(b"\x93NUMPY", largest.header_offset)
    for _ in flip_each_bit(file, range(start, start + 128)):
        with pytest.raises(ProblemError, match="damaged"):
            load_result(file)


def test_save_replaces_a_result_of_any_release_and_an_empty_file(tmp_path):
    file = tmp_path / "result.fwsp"
    for content in [b"", *(path.read_bytes() for path in RELEASED_DIRECTORY.glob("*.fwsp"))]:
        file.write_bytes(content)
        for size in (1, 2):
            assert (
                load_result(save(create_result(np.ones(size)), file)).evidence["array"].size == size
            )
    assert list(tmp_path.iterdir()) == [file]


def add_member(file):
    with zipfile.ZipFile(file, "a") as archive:
        archive.writestr("notes.txt", "notes")


def edit_document(file):
    with zipfile.ZipFile(file) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content.replace(b"holds", b"proved"))


@pytest.mark.parametrize(
    "modify",
    [add_member, edit_document, lambda file: file.write_text("a = 1"), lambda file: np.savez(file)],
)
def test_save_refuses_a_users_file(tmp_path, modify):
    file = save(create_result(np.ones(1)), tmp_path / "result.npz")
    modify(file)
    content = file.read_bytes()
    with pytest.raises(WriteError, match=r"Refusing to replace .*result\.npz"):
        save(create_result(np.ones(1)), file)
    assert file.read_bytes() == content
