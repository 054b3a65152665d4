"""The folder into which a command writes: it has one writer at a time, and the user's own files are never replaced.

To give a command a folder, describe it with a `FolderKind`, and write its files with `towtank.files.atomic`:

    ADVICE = FolderKind("advice", index="advice.json", files=("*.yaml",), index_keys=("format", "changes"))

    with OutputFolder(out or fresh_folder(scenario, "-advice"), ADVICE) as folder:
        folder.clear()
        write_json(folder.path / "advice.json", ...)

A writer holds an flock on the folder itself. The kernel drops it when the process ends in any way, so there is no lock
file that could go stale.
"""

import fcntl
import itertools
import json
import os
import shutil
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any, Self

from towtank.errors import InputError, RunError
from towtank.files.atomic import DRAFT_PREFIX, naming_failures

# What file managers, editors, file systems and git leave in a folder. These are ignored, and never deleted.
_CLUTTER = (
    *(".ds_store", "._*", ".localized", "icon\r", ".spotlight-v100", ".fseventsd", ".trash*"),
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "$recycle.bin", "system volume information", "*:zone.identifier"),
    *(".directory", "lost+found", ".nfs*", ".fuse_hidden*"),
    *(".~lock.*#", "~$*", ".*.sw?", ".ipynb_checkpoints", ".gitkeep", ".gitignore", ".keep"),
)


@dataclass(frozen=True)
class FolderKind:
    # For messages: "a result", "a sweep".
    noun: str
    # A JSON file that is written first and shows that the folder is of this kind. With None, names alone decide.
    index: str | None
    # The other files, as glob patterns that may include a subfolder: "pods.csv", "logs/*.log".
    files: Sequence[str] = ()
    # Keys that the index always has, which tell it from another program's file of the same name.
    index_keys: Sequence[str] = ()
    # Gives the names of further files, from the index.
    listed: Callable[[dict[str, Any]], Iterable[str]] = lambda index: ()


class OutputFolder:
    def __init__(self, path: Path, kind: FolderKind, flag: str = "--out") -> None:
        """Create and lock the folder. An earlier output in it stays until `clear`.

        Raises InputError if another process is writing to it, or if it holds anything but one output of this kind.
        """
        self.path, self._kind, self._flag = path, kind, flag
        with _as_input_error(flag, path):
            path.mkdir(parents=True, exist_ok=True)
            descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
        self._unlock = weakref.finalize(self, os.close, descriptor)
        try:
            self._lock(descriptor)
            self._earlier = _earlier_output(path, kind, flag)
        except BaseException:
            self.release()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    def untouched(self, problem: BaseException) -> RunError:
        """The error of a command that ends before it has anything to write. An interrupt has no words of its own."""
        has_result = self._kind.index is not None and (self.path / self._kind.index).exists()
        earlier = f", and {self.path} still holds an earlier result" if has_result else ""
        return RunError(f"{str(problem) or 'interrupted'}; nothing was written{earlier}")

    def clear(self) -> None:
        """Delete the earlier output. Its index stays until the new one replaces it, so a kill here blocks no retry."""
        earlier, self._earlier = self._earlier, []
        for path in earlier:
            with naming_failures(path):
                if not _is_folder(path):
                    path.unlink(missing_ok=True)
                elif path.name.startswith(DRAFT_PREFIX):
                    shutil.rmtree(path)
                elif not any(path.iterdir()):
                    path.rmdir()

    def release(self) -> None:
        """Let others write to the folder. It may be called more than once."""
        self._unlock()

    def _lock(self, descriptor: int) -> None:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise InputError(
                f"{self._flag}: {self.path} is in use by another towtank command that is still running; "
                "wait for it to end, or choose another folder"
            ) from None
        except OSError:
            # Some network file systems have no locks. Writing without one is better than not running at all.
            pass


def check_usable(path: Path, kind: FolderKind, flag: str = "--out") -> None:
    """Raise the InputError that `OutputFolder` would raise now, but create nothing."""
    if path.exists():
        OutputFolder(path, kind, flag).release()


@contextmanager
def numbered_folder(parent: Path, stem: str) -> Iterator[Path]:
    """Create the first of `STEM-1`, `STEM-2`, ... that does not exist. It is removed again if it stays empty.

    Only one process can succeed in creating a folder, so commands that start together get different ones.
    """
    new_parent = not parent.exists()
    for number in itertools.count(1):
        path = parent / f"{stem}-{number}"
        with _as_input_error("--out", parent):
            parent.mkdir(parents=True, exist_ok=True)
            # The parent is missing if another command has just removed it, as this one may below.
            with suppress(FileExistsError, FileNotFoundError):
                path.mkdir()
                break
    try:
        yield path
    finally:
        with suppress(OSError):
            path.rmdir()
            if new_parent:
                parent.rmdir()


def _earlier_output(folder: Path, kind: FolderKind, flag: str) -> list[Path]:
    """What `clear` deletes, with each subfolder after its files. Raises InputError if there is anything else."""
    patterns = _own_patterns(folder, kind)
    subfolders = {str(parent) for pattern in patterns for parent in PurePosixPath(pattern).parents}

    def walk(parent: Path) -> Iterator[Path]:
        for path in sorted(parent.iterdir()):
            name = path.relative_to(folder).as_posix()
            if any(fnmatchcase(path.name.lower(), pattern) for pattern in _CLUTTER):
                continue
            if _is_folder(path) and name in subfolders:
                yield from walk(path)
            elif not path.name.startswith(DRAFT_PREFIX) and (
                _is_folder(path) or not any(fnmatchcase(name, pattern) for pattern in patterns)
            ):
                raise InputError(
                    f"{flag}: {folder} holds {name}, which is not part of {kind.noun}; choose a new or empty folder"
                )
            if name != kind.index:
                yield path

    with _as_input_error(flag, folder):
        return list(walk(folder))


def _own_patterns(folder: Path, kind: FolderKind) -> list[str]:
    """Without a valid index no file is ours, not even one that has the name of one of ours."""
    if kind.index is None:
        return list(kind.files)
    with suppress(OSError, ValueError, KeyError, TypeError):
        text = (folder / kind.index).read_bytes()
        # Earlier releases left an empty index when the disk was full.
        if not text:
            return [kind.index, *kind.files]
        if isinstance(index := json.loads(text), dict) and index.keys() >= set(kind.index_keys):
            return [kind.index, *kind.files, *map(str, kind.listed(index))]
    return []


def _is_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


@contextmanager
def _as_input_error(flag: str, path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"{flag}: {path} cannot be used as a folder: {reason}") from None
