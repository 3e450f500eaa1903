"""Only unmodified outputs are replaced, and a refused or failed write changes nothing."""

import errno
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from dynamics.storage import WriteError, write_outputs
from dynamics.storage.ownership import MANIFEST_NAME


def read_directory(directory):
    return {file.name: file.read_bytes() for file in directory.iterdir()}


@pytest.mark.parametrize("seed", range(5))
def test_a_write_succeeds_exactly_when_no_target_is_a_users(tmp_path, seed):
    rng = np.random.default_rng(seed)
    files = [tmp_path / name for name in ("a.csv", "b c\n.png", "é.html")]
    user_files = set()
    for _ in range(60):
        file, action = rng.choice(files), rng.choice(["edit", "delete", "write", "write"])
        if action == "edit":
            with file.open("ab") as stream:
                stream.write(b"edit")
            user_files.add(file)
        elif action == "delete":
            file.unlink(missing_ok=True)
            user_files.discard(file)
        else:
            contents = {target: rng.bytes(8) for target in (file, rng.choice(files))}
            before = read_directory(tmp_path)
            if user_files & contents.keys():
                with pytest.raises(WriteError, match="Refusing to replace"):
                    write_outputs(contents)
                assert read_directory(tmp_path) == before
            else:
                write_outputs(contents)
                assert {target: target.read_bytes() for target in contents} == contents


def test_a_moved_directory_and_a_truncated_manifest_still_work(tmp_path):
    write_outputs({tmp_path / "old" / "a.csv": b"1"})
    directory = shutil.move(tmp_path / "old", tmp_path / "new")
    with (directory / MANIFEST_NAME).open("ab") as stream:
        stream.write(b"\n12ab\xff")
    for content in (b"2", b"3"):
        write_outputs({directory / "a.csv": content})
    assert (directory / "a.csv").read_bytes() == b"3"


def test_concurrent_writers_do_not_refuse_each_other(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda index: write_outputs({tmp_path / "a.csv": b"%d" % index}), range(40)))
    assert int((tmp_path / "a.csv").read_bytes()) in range(40)


def test_links_and_permissions_are_kept(tmp_path):
    link, target = tmp_path / "link.csv", tmp_path / "target.csv"
    link.symlink_to(target)
    write_outputs({link: b"1"})
    target.chmod(0o600)
    write_outputs({link: b"2"})
    assert link.is_symlink() and target.read_bytes() == b"2"
    assert target.stat().st_mode & 0o777 == 0o600
    target.chmod(0o400)
    with pytest.raises(WriteError, match="read-only"):
        write_outputs({link: b"3"})


def test_a_directory_is_refused(tmp_path):
    with pytest.raises(WriteError, match="not a regular file"):
        write_outputs({tmp_path: b"1"})


def test_a_full_disk_names_the_file_and_replaces_nothing(tmp_path, monkeypatch):
    files = [tmp_path / "a.png", tmp_path / "a.csv"]
    write_outputs(dict.fromkeys(files, b"old"))
    before, write_bytes = read_directory(tmp_path), Path.write_bytes

    def fail_on_csv(file, content):
        write_bytes(file, content[:1])
        if file.suffix == ".csv":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_bytes", fail_on_csv)
    with pytest.raises(OSError, match=r"Cannot write .*a\.csv: No space left"):
        write_outputs(dict.fromkeys(files, b"new"))
    assert read_directory(tmp_path) == before
