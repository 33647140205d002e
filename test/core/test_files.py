import errno
from pathlib import Path

import pytest

from ism_perception.core.files import atomic_file, atomic_folder
from ism_perception.errors import InputError


def listing(folder):
    return {str(path.relative_to(folder)): path.is_file() and path.read_text() for path in folder.rglob("*")}


def test_a_file_appears_only_at_the_end_with_its_parents(tmp_path):
    with atomic_file(tmp_path / "new folder/a.txt") as temporary:
        assert temporary.name == "a.txt"
        temporary.write_text("new")
        assert not (tmp_path / "new folder/a.txt").exists()
    assert listing(tmp_path) == {"new folder": False, "new folder/a.txt": "new"}


def test_an_interrupted_file_leaves_the_old_one(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_file(tmp_path / "a") as temporary:
        temporary.write_text("half")
        raise KeyboardInterrupt
    assert listing(tmp_path) == {"a": "old"}


def test_a_replaced_file_keeps_its_links_and_permissions(tmp_path):
    (tmp_path / "a").touch(0o600)
    (tmp_path / "link").symlink_to("a")
    with atomic_file(tmp_path / "link") as temporary:
        temporary.write_text("new")
    assert listing(tmp_path) == {"a": "new", "link": "new"}
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("atomic", "name", "cause"),
    [
        (atomic_file, "folder", "found a folder"),
        (atomic_file, "folder/a/b", "is a file"),
        (atomic_folder, "folder/a", "found a file"),
        (atomic_folder, "folder", "holds files"),
    ],
)
def test_something_in_the_way_is_refused_before_the_work(tmp_path, atomic, name, cause):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/a").write_text("mine")
    with pytest.raises(InputError, match=f"{name}: .*{cause}"), atomic(tmp_path / name):
        pytest.fail("the block ran")
    assert listing(tmp_path) == {"folder": False, "folder/a": "mine"}


def test_a_failed_folder_leaves_nothing(tmp_path):
    with pytest.raises(OSError, match="full"), atomic_folder(tmp_path / "deep/out") as temporary:
        (temporary / "a").write_text("half")
        raise OSError("full")
    assert listing(tmp_path) == {}


def test_a_full_disk_names_the_output_that_the_user_asked_for(tmp_path):
    with (
        pytest.raises(OSError, match="disk is full") as caught,
        atomic_folder(tmp_path / "out") as folder,
        atomic_file(folder / "a"),
    ):
        raise OSError(errno.ENOSPC, "No space left on device")
    assert caught.value.filename == str(tmp_path / "out")


def test_a_new_folder_has_ordinary_permissions(tmp_path):
    (tmp_path / "ordinary").mkdir()
    with atomic_folder(tmp_path / "out") as temporary:
        (temporary / "a").write_text("new")
    assert listing(tmp_path / "out") == {"a": "new"}
    assert (tmp_path / "out").stat().st_mode == (tmp_path / "ordinary").stat().st_mode


def test_the_working_directory_can_be_filled_after_a_killed_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path(".ism-unfinished-folder/work/new/left").mkdir(parents=True)
    with atomic_folder(".") as temporary:
        (temporary / "a").write_text("new")
    assert listing(tmp_path) == {"a": "new"}


def test_replacing_drops_the_old_content(tmp_path):
    (tmp_path / "old").write_text("old")
    with atomic_folder(tmp_path, replace=True) as temporary:
        (temporary / "new").write_text("new")
        assert (tmp_path / "old").exists()
    assert listing(tmp_path) == {"new": "new"}


def test_what_is_saved_during_a_run_stays(tmp_path, caplog):
    for name in ("masks/a", "masks/b", "stale/c"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("old")
    with atomic_folder(tmp_path, replace=True) as temporary:
        (temporary / "masks").mkdir()
        for name in ("masks/a", "masks/b"):
            (temporary / name).write_text("new")
        for name in ("masks/b", "notes"):
            (tmp_path / name).write_text("corrected")
    kept = {"masks/b": "corrected", "notes": "corrected"}
    assert listing(tmp_path) == {"masks": False, "masks/a": "new", "masks/b.new": "new", **kept}
    assert "b was saved during this run" in caplog.text


def test_a_file_that_is_saved_during_a_run_stays(tmp_path):
    with atomic_file(tmp_path / "a") as temporary:
        temporary.write_text("new")
        (tmp_path / "a").write_text("mine")
    assert listing(tmp_path) == {"a": "mine", "a.new": "new"}


@pytest.mark.parametrize("atomic", [atomic_file, atomic_folder])
def test_a_second_run_is_refused_at_once_and_harms_nothing(tmp_path, atomic):
    with atomic(tmp_path / "out") as temporary:
        (temporary / "a" if temporary.is_dir() else temporary).write_text("first")
        with pytest.raises(InputError, match="out: another run is writing there"), atomic(tmp_path / "out"):
            pytest.fail("the block ran")
    assert set(listing(tmp_path).values()) - {False} == {"first"}


def test_an_interrupted_replacement_is_undone(tmp_path, monkeypatch):
    def rename(source, destination, real=Path.rename):
        if source.name == "new":
            raise KeyboardInterrupt
        return real(source, destination)

    (tmp_path / "old").write_text("old")
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path, replace=True) as temporary:
        (temporary / "new").write_text("new")
    assert listing(tmp_path) == {"old": "old"}
