"""Reads a user's file, and whatever else of theirs it imports, without running any of it."""

import ast
import importlib.util
import posixpath
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from towtank.clusters.fleet.extensions.code import ON_PATH
from towtank.files.text import read_text

# Every machine that runs a fleet has these.
_EVERYWHERE = frozenset({"towtank", "__main__", *sys.stdlib_module_names})
_INIT = "__init__.py"


def is_everywhere(module: str, path: Path) -> bool:
    """Whether each machine is expected to have it, as it is ours or installed."""
    installed = {"site-packages", "dist-packages"} & set(path.parts)
    return module != "__main__" and (module.partition(".")[0] in _EVERYWHERE or bool(installed))


def locations(top: str) -> list[Path]:
    """The file or the folders that `import top` would use."""
    with suppress(ImportError, ValueError):
        if spec := importlib.util.find_spec(top):
            return [Path(each) for each in spec.submodule_search_locations or filter(None, [spec.origin])]
    return []


class CodeCopies:
    def __init__(self) -> None:
        # By the path under which `UsersCode` will look for them.
        self.files: dict[str, str] = {}
        # The modules that were asked for and are not here, by the same paths without ".py".
        self.missing: set[str] = set()

    def lacks(self, key: str) -> bool:
        """Whether a copy with this path would stand in for something that is not here."""
        return any(key == f"{stem}.py" or key.startswith(f"{stem}/") for stem in self.missing)

    def add_file(self, path: Path) -> str:
        """Returns the copy's path, which starts from the current folder if the file is under it."""
        path = path.resolve()
        root = path.parent
        while (root / _INIT).is_file() and root != root.parent:
            root = root.parent
        here = Path.cwd().resolve()
        folder = "" if root == here else (root.relative_to(here) if root.is_relative_to(here) else root).as_posix()
        self._add_dotted(root, folder, path.parent.relative_to(root).parts)
        return self._add(root, folder, path)

    def add_module(self, name: str) -> None:
        """A module on `sys.path`, unless it is installed."""
        names = name.split(".")
        if names[0] not in _EVERYWHERE:
            if not (found := locations(names[0])):
                self.missing.add(posixpath.join(ON_PATH, names[0]))
            for location in found:
                if not is_everywhere(name, location):
                    self._add_dotted(location.parent, ON_PATH, names)

    def _add_dotted(self, root: Path, folder: str, names: Sequence[str]) -> bool:
        """A module with its packages. Returns whether there was any."""
        stems = [root.joinpath(*names[: depth + 1]) for depth in range(len(names))]
        paths = [path for stem in stems for path in (stem / _INIT, stem.with_name(f"{stem.name}.py")) if path.is_file()]
        if paths or not names or not locations(names[0]):
            absent = (stem for stem in stems if not stem.is_dir() and not stem.with_name(f"{stem.name}.py").is_file())
            self.missing.update(posixpath.join(folder, stem.relative_to(root).as_posix()) for stem in absent)
        for path in paths:
            self._add(root, folder, path)
        return bool(paths)

    def _add(self, root: Path, folder: str, path: Path) -> str:
        key = posixpath.join(folder, path.relative_to(root).as_posix())
        if key not in self.files:
            self.files[key] = text = read_text(path)
            package = path.parent.relative_to(root).parts
            for level, names in _imports(text):
                if level:
                    self._add_dotted(root, folder, [*package[: max(0, len(package) - level + 1)], *names])
                elif names[0] not in _EVERYWHERE and not self._add_dotted(root, folder, names):
                    self.add_module(".".join(names))
        return key


def _imports(text: str) -> Iterator[tuple[int, list[str]]]:
    """For each name that may be a module: how many dots lead it, and its parts."""
    try:
        tree = ast.parse(text)
    except (SyntaxError, ValueError):
        # Loading the file will say where.
        return
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((0, alias.name.split(".")) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            parents = node.module.split(".") if node.module else []
            yield from ((node.level, [*parents, alias.name]) for alias in node.names)
