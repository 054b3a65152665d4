"""Runs users' files from their text, so that a machine needs no copy of them on its disk.

They are imported apart from `sys.path`, and afresh for each fleet. Two files may therefore have the same name, and
what one run leaves in a module's globals does not reach the next.
"""

import builtins
import importlib
import importlib.util
import linecache
import posixpath
import sys
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from functools import reduce
from types import ModuleType
from typing import Any

# The folder of modules that were found on `sys.path`. Their copies serve only where they cannot be imported.
ON_PATH = "<sys.path>"
# True while a user's file runs its top level.
LOADING = ContextVar("loading", default=False)

_INIT = "__init__.py"


class UsersCode(dict[str, str]):
    """The text of each file, by its path."""

    def __init__(self, files: Mapping[str, str]) -> None:
        super().__init__(files)
        # What was handed over as an object, by reference. It stays in this process.
        self.live: dict[str, object] = {}
        self._modules: dict[str, ModuleType] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return UsersCode, (dict(self),)

    def load(self, reference: str) -> Any:
        """`reference` is `path.py:attribute` or `module:attribute`."""
        if reference in self.live:
            return self.live[reference]
        where, _, attribute = reference.rpartition(":")
        return reduce(getattr, attribute.split("."), self.module(where))

    def module(self, where: str) -> ModuleType:
        if where.endswith(".py"):
            root = self._root(where)
            stem = where.removeprefix(root).lstrip("/").removesuffix(".py").removesuffix("/__init__")
            return self._descend(root, stem.split("/"))[-1]
        if self._only_copied(where.partition(".")[0]):
            return self._descend(ON_PATH, where.split("."))[-1]
        return importlib.import_module(where)

    def _root(self, path: str) -> str:
        """The folder that a file's absolute imports start from: its own, or the one above its package."""
        folder = posixpath.dirname(path)
        while folder.strip("/") and posixpath.join(folder, _INIT) in self:
            folder = posixpath.dirname(folder)
        return folder

    def _has(self, stem: str) -> bool:
        return f"{stem}.py" in self or any(path.startswith(f"{stem}/") for path in self)

    def _only_copied(self, top: str) -> bool:
        return self._has(f"{ON_PATH}/{top}") and top not in sys.modules and importlib.util.find_spec(top) is None

    def _descend(self, folder: str, names: Sequence[str]) -> list[ModuleType]:
        """A dotted name's packages, and then its module."""
        chain: list[ModuleType] = []
        for name in names:
            folder = posixpath.join(folder, name)
            if not self._has(folder):
                raise ModuleNotFoundError(f"No module named {'.'.join(names)!r}")
            chain.append(self._modules.get(folder) or self._run(folder))
        return chain

    def _run(self, stem: str) -> ModuleType:
        module = ModuleType("towtank_users." + stem.strip("/").replace("/", "."))
        # Dataclasses look their module up by name.
        self._modules[stem] = sys.modules[module.__name__] = module
        path = next((path for path in (f"{stem}/{_INIT}", f"{stem}.py") if path in self), None)
        if path is not None:
            vars(module).update(__file__=path, __builtins__={**vars(builtins), "__import__": self._importer(path)})
            linecache.cache[path] = (len(self[path]), None, self[path].splitlines(keepends=True), path)
            token = LOADING.set(True)
            try:
                exec(compile(self[path], path, "exec", dont_inherit=True), vars(module))
            except BaseException:
                del self._modules[stem]
                raise
            finally:
                LOADING.reset(token)
        folder, name = posixpath.split(stem)
        if folder in self._modules:
            setattr(self._modules[folder], name, module)
        return module

    def _importer(self, path: str) -> Any:
        """What the `import` statements of one file call."""

        def import_(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
            names = name.split(".") if name else []
            if level:
                folder = reduce(lambda below, _: posixpath.dirname(below), range(level), path)
            elif names[0] not in sys.stdlib_module_names and self._has(posixpath.join(self._root(path), names[0])):
                folder = self._root(path)
                if folder == ON_PATH and not self._only_copied(names[0]):
                    return builtins.__import__(name, None, None, fromlist)
            elif self._only_copied(names[0]):
                folder = ON_PATH
            else:
                return builtins.__import__(name, None, None, fromlist)
            chain = self._descend(folder, names) if names else [self._modules.get(folder) or self._run(folder)]
            for member in fromlist or ():
                if not hasattr(chain[-1], member) and self._has(posixpath.join(folder, *names, member)):
                    self._descend(folder, [*names, member])
            return chain[-1 if fromlist else 0]

        return import_
