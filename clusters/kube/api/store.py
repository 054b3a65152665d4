"""One cluster's objects. It keeps them and tells of changes; the rules are in `server`."""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import Any, TypeVar

from towtank.clusters.kube.api.messages import Selector
from towtank.clusters.kube.objects import Object, Pod

T = TypeVar("T", bound=Object)
# The writer, the verb, and the object before and after.
Listener = Callable[[str, str, Any, Any], None]


def selects(namespace: str, selector: Selector | None, thing: Object) -> bool:
    if namespace and thing.namespace != namespace:
        return False
    if selector is None:
        return True
    if selector.label and thing.labels.get(selector.label) != selector.value:
        return False
    if type(thing) is not Pod:
        return True
    if thing.node:
        return not (selector.scheduler and thing.status.finished)
    return not selector.bound and selector.scheduler in ("", thing.spec.scheduler_name)


@lru_cache(maxsize=64)
def matcher(kind: type[Object], namespace: str, selector: Selector | None) -> Callable[[Any], bool] | None:
    """`selects` for one watch, made quick for the usual sorts. None if it selects everything."""
    if selector is None:
        return (lambda thing: thing.namespace == namespace) if namespace else None
    label, value, scheduler = selector.label, selector.value, selector.scheduler
    if kind is not Pod and label and namespace:
        return lambda thing: thing.namespace == namespace and thing.labels.get(label) == value
    if kind is Pod and not label and not namespace and selector.bound != bool(scheduler):
        if selector.bound:
            return lambda pod: pod.node != ""
        return lambda pod: not pod.status.finished if pod.node else pod.spec.scheduler_name == scheduler
    return partial(selects, namespace, selector)


class Table:
    """The objects of one kind, by key."""

    __slots__ = ("_indexes", "kind", "listeners", "objects")

    def __init__(self, kind: type[Object]) -> None:
        self.kind = kind
        self.objects: dict[str, Any] = {}
        self.listeners: list[Listener] = []
        # By label, then by value. An index is built when a label is first asked for.
        self._indexes: dict[str, dict[str, tuple[str, ...]]] = {}

    def commit(self, by: str, verb: str, key: str, old: Object | None, new: Object | None) -> None:
        if new is None:
            del self.objects[key]
        else:
            self.objects[key] = new
        if old is None or new is None or old.labels is not new.labels:
            for label, index in self._indexes.items():
                _reindex(index, key, old.labels.get(label) if old else None, new.labels.get(label) if new else None)
        for listener in self.listeners:
            listener(by, verb, old, new)

    def scan(self, namespace: str, selector: Selector | None) -> tuple[Any, ...]:
        """Matching objects in the order of their keys, as etcd returns them."""
        return self._matching(sorted(self.objects), namespace, selector)

    def find(self, namespace: str, selector: Selector | None) -> tuple[Any, ...]:
        """As `scan`, but quick for a label that few objects share."""
        if selector is None or not selector.label:
            return self.scan(namespace, selector)
        index = self._indexes.get(selector.label)
        if index is None:
            index = self._indexes[selector.label] = {}
            for key, thing in self.objects.items():
                _reindex(index, key, None, thing.labels.get(selector.label))
        return self._matching(index.get(selector.value, ()), namespace, selector)

    def _matching(self, keys: Iterable[str], namespace: str, selector: Selector | None) -> tuple[Any, ...]:
        objects = self.objects
        return tuple([objects[key] for key in keys if selects(namespace, selector, objects[key])])


def _reindex(index: dict[str, tuple[str, ...]], key: str, before: str | None, after: str | None) -> None:
    if before == after:
        return
    if before is not None and (rest := tuple(other for other in index.pop(before) if other != key)):
        index[before] = rest
    if after is not None:
        index[after] = tuple(sorted((*index.get(after, ()), key)))


class Store:
    def __init__(self, kinds: Iterable[type[Object]]) -> None:
        self.tables = {kind.__name__: Table(kind) for kind in kinds}

    def get(self, kind: type[T], namespace: str, name: str) -> T | None:
        return self.tables[kind.__name__].objects.get(f"{namespace}/{name}")

    def all(self, kind: type[T]) -> Iterable[T]:
        return self.tables[kind.__name__].objects.values()
