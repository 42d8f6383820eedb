import errno
import os

import pytest

from core.toolsets.files import disk
from core.toolsets.files.content import revision_of


def tree(folder):
    return {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in folder.rglob("*")}


@pytest.mark.parametrize(("call", "failing"), [("fsync", 1), ("fsync", 3), ("replace", 2)])
def test_a_failure_part_of_the_way_leaves_every_file_as_it_was(
    tmp_path, monkeypatch, call, failing
):
    (tmp_path / "a").write_bytes(b"old")
    (tmp_path / "gone").write_bytes(b"old")
    old, new = disk.Version(b"old", 0o644), disk.Version(b"new", 0o644)
    swaps = [
        disk.Swap(tmp_path / "gone", revision_of(b"old"), None, old),
        disk.Swap(tmp_path / "a", revision_of(b"old"), new, old),
        disk.Swap(tmp_path / "new/deep/b", None, new),
        disk.Swap(tmp_path / "new/c", None, new),
    ]
    before, real, calls = tree(tmp_path), getattr(os, call), []

    def full_disk(*args, **options):
        calls.append(args)
        if len(calls) == failing:
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(*args, **options)

    monkeypatch.setattr(os, call, full_disk)
    with pytest.raises(OSError, match="No space"):
        disk.apply(swaps)
    assert tree(tmp_path) == before


def test_a_folder_swapped_for_a_link_at_the_last_moment_is_not_followed(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "docs").symlink_to(tmp_path / "outside")
    with pytest.raises(NotADirectoryError):
        disk.apply([disk.Swap(tmp_path / "docs/a", None, disk.Version(b"new", None))])
    assert tree(tmp_path / "outside") == {}
