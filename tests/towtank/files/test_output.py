"""A file is written whole or not at all, and a folder has one writer that deletes only what towtank wrote."""

import gzip
import os
import resource
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import pytest

from towtank.errors import InputError, WriteError
from towtank.files.atomic import DRAFT_PREFIX, write_csv, write_json, write_text
from towtank.files.lines import LineWriter, read_lines
from towtank.files.output import FolderKind, OutputFolder, numbered_folder

KIND = FolderKind("a test", index="index.json", files=("table.csv", "logs/*.log"), index_keys=("format",))


@contextmanager
def files_limited_to(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def names_in(folder):
    return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


@pytest.fixture
def earlier(tmp_path):
    write_json(tmp_path / "index.json", {"format": 1})
    write_text(tmp_path / "table.csv", "old")
    write_text(tmp_path / "logs" / "scheduler.log", "old")
    return tmp_path


def test_a_write_that_fails_keeps_the_old_file_and_names_it(tmp_path):
    write_text(path := tmp_path / "table.csv", "old")
    with pytest.raises(WriteError, match=f"cannot write {path}: File too large"), files_limited_to(100):
        write_csv(path, ["number"], ([number] for number in range(1000)))
    assert (names_in(tmp_path), path.read_text()) == (["table.csv"], "old")


def test_a_link_is_written_through_and_the_file_keeps_its_mode(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link").symlink_to(real)
    write_text(link, "new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (True, "new", 0o600)


@pytest.mark.parametrize("name", ["log", "log.gz"])
def test_a_batch_of_lines_that_does_not_fit_is_left_out_whole(tmp_path, name):
    writer = LineWriter(tmp_path / name)
    writer.append(b"one\n")
    writer.append(b"two\n")
    with pytest.raises(WriteError, match=name), files_limited_to(100):
        writer.append(os.urandom(1000))
    writer.close()
    assert list(read_lines(tmp_path / name)) == [b"one\n", b"two\n"]
    assert name == "log" or gzip.decompress((tmp_path / name).read_bytes()) == b"one\ntwo\n"


def test_a_file_of_lines_that_grows_large_turns_into_gzip_and_can_be_read_at_any_moment(tmp_path):
    writer, lines = LineWriter(tmp_path / "log", plain_up_to=50_000), [b"%9d\n" % each for each in range(20_000)]
    for count, line in enumerate(lines, 1):
        writer.append(line)
        if count in (5_000, 5_010, 19_999):
            [path] = tmp_path.iterdir()
            assert path.name == ("log" if count == 5_000 else "log.gz")
            assert list(read_lines(path)) == lines[: writer.lines]
            assert writer.lines >= 0.999 * count
    writer.close()
    assert gzip.decompress((tmp_path / "log.gz").read_bytes()) == b"".join(lines)


def test_clearing_removes_the_earlier_output_and_drafts_but_not_what_a_file_manager_left(earlier):
    for name in (".DS_Store", "logs/Thumbs.db", ".~lock.table.csv#", f"{DRAFT_PREFIX}1", f"{DRAFT_PREFIX}2/file"):
        write_text(earlier / name, "")
    with OutputFolder(earlier, KIND) as folder:
        assert (earlier / "table.csv").exists()
        folder.clear()
    assert names_in(earlier) == [".DS_Store", ".~lock.table.csv#", "index.json", "logs", "logs/Thumbs.db"]


@pytest.mark.parametrize(("name", "named"), [("notes.txt",) * 2, ("logs/notes.txt",) * 2, ("more/a.log", "more")])
def test_a_file_of_the_users_blocks_the_folder(earlier, name, named):
    write_text(earlier / name, "mine")
    with pytest.raises(InputError, match=f"holds {named}, which is not part of a test"):
        OutputFolder(earlier, KIND)


def test_files_with_our_names_are_not_ours_without_our_index(earlier):
    write_json(earlier / "index.json", {"theirs": True})
    with pytest.raises(InputError, match=r"holds index\.json"):
        OutputFolder(earlier, KIND)


def test_a_folder_is_locked_while_its_writer_lives_and_no_longer(tmp_path):
    program = (
        "import pathlib, sys; from towtank.files.output import *;"
        "held = OutputFolder(pathlib.Path(sys.argv[1]), FolderKind('', None)); print(flush=True); input()"
    )
    command = [sys.executable, "-c", program, tmp_path]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as writer:
        writer.stdout.readline()
        with pytest.raises(InputError, match="in use by another towtank command"):
            OutputFolder(tmp_path, KIND)
        writer.kill()
    OutputFolder(tmp_path, KIND).release()


def test_numbered_folders_differ_and_go_again_if_they_stay_empty(tmp_path):
    with ExitStack() as stack, ThreadPoolExecutor(8) as pool:
        paths = list(pool.map(stack.enter_context, [numbered_folder(tmp_path, "web") for _ in range(8)]))
        write_text(paths[0] / "file", "")
    assert sorted(path.name for path in paths) == [f"web-{number}" for number in range(1, 9)]
    assert list(tmp_path.iterdir()) == paths[:1]
