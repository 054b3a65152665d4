"""The file that `--kubeconfig` names. It holds a token, and must never take the place of a user's own kubeconfig."""

import os
import tempfile
from copy import deepcopy
from pathlib import Path

import yaml

from towtank.errors import InputError, WriteError
from towtank.files.documents import parse_documents
from towtank.files.text import read_text
from towtank.manifests.fields import Json, dig

# This mark goes on each cluster's entry. Unlike a comment, it survives `kubectl config use-context`.
_MARK = [{"name": "towtank", "extension": {"writtenBy": "towtank serve"}}]


class KubeconfigFile:
    def __init__(self, path: Path) -> None:
        """Raises InputError if the file is not ours to write."""
        self.path = path
        # A shell leaves the tilde alone in `--kubeconfig=~/file`.
        self._target = Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111
        try:
            self._check()
        except OSError as error:
            raise InputError(f"--kubeconfig: cannot use {path}: {error.strerror}") from None

    def write(self, config: Json) -> None:
        """The file is readable by its owner alone. Raises WriteError."""
        # Each entry has a copy of the mark, since YAML would write a shared one as an alias.
        marked = [each | {"cluster": each["cluster"] | {"extensions": deepcopy(_MARK)}} for each in config["clusters"]]
        text = yaml.safe_dump(config | {"clusters": marked}, sort_keys=False)
        try:
            # The fleet took a while to start.
            self._check()
            self._target.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=self._target.parent) as folder:
                draft = Path(folder, "kubeconfig")
                draft.touch(0o600)
                draft.write_text(text, encoding="utf-8")
                draft.replace(self._target)
        except InputError as error:
            raise WriteError(str(error)) from None
        except OSError as error:
            raise WriteError(f"--kubeconfig: cannot write {self.path}: {error.strerror}") from None

    def _check(self) -> None:
        target = self._target
        if target == Path(os.path.realpath(Path.home() / ".kube" / "config")):
            raise InputError(f"--kubeconfig: {self.path} is kubectl's default file, which is left alone; name another")
        if target.exists() and not (target.is_file() and _is_ours(target)):
            problem = "exists, and holds what towtank did not write; name a new file"
            raise InputError(f"--kubeconfig: {self.path} {problem}")
        folder = next(parent for parent in target.parents if parent.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
            raise InputError(f"--kubeconfig: cannot write {self.path}, as {folder} is no folder that you may write to")


def _is_ours(path: Path) -> bool:
    """A file stops being ours once another tool adds a cluster, a user or a context to it."""
    try:
        [document] = parse_documents(read_text(path), str(path))
    except (InputError, ValueError):
        return False
    clusters, users, contexts = (dig(document.data, key) for key in ("clusters", "users", "contexts"))
    if not (clusters and all(isinstance(entries, list) for entries in (clusters, users, contexts))):
        return False
    ours = [dig(entry, "name") for entry in clusters if dig(entry, "cluster", "extensions") == _MARK]
    return all(dig(entry, "name") in ours for entry in (*clusters, *users, *contexts))
