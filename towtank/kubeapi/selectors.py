"""The label and field selectors of a list or a watch."""

import re
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

from towtank.clusters.kube.api.messages import Selector
from towtank.clusters.kube.objects import Object
from towtank.clusters.kube.objects.selectors import LabelSelector, Requirement
from towtank.kubeapi.resource import Resource
from towtank.kubeapi.status import bad_request
from towtank.manifests.fields import dig
from towtank.manifests.names import label_key, label_value

_TERM = re.compile(r"(!?)\s*([^\s!=<>(),]+)(?:\s*(==|!=|=|<|>)\s*(\S*)|\s+(in|notin)\s*\(([^()]*)\))?")
_OPERATORS = {"=": "In", "==": "In", "in": "In", "!=": "NotIn", "notin": "NotIn", ">": "Gt", "<": "Lt"}


class Selection:
    """Raises StatusError for a selector that cannot be read."""

    def __init__(self, resource: Resource, namespace: str, labels: str = "", fields: str = "") -> None:
        self.namespace = namespace
        self._labels = _label_selector(labels)
        self._fields = [_field_term(resource, term) for term in fields.split(",") if term]

    @property
    def index(self) -> Selector | None:
        """A label by which the store can narrow the search."""
        exact = (each for each in self._labels.requirements if each.operator == "In" and len(each.values) == 1)
        return next((Selector(each.key, each.values[0]) for each in exact), None)

    def matches(self, thing: Object, name: str) -> bool:
        """`name` is the one that clients know the object by."""
        if self.namespace and thing.namespace != self.namespace:
            return False
        return self._labels.matches(thing.labels) and all(term(thing, name) for term in self._fields)


@lru_cache(maxsize=1024)
def _label_selector(text: str) -> LabelSelector:
    # A comma between brackets separates values, not terms.
    terms = re.split(r",(?![^()]*\))", text) if text.strip() else []
    return LabelSelector(tuple(_requirement(term.strip()) for term in terms))


def _requirement(term: str) -> Requirement:
    if form := _TERM.fullmatch(term):
        negated, key, sign, value, word, listed = form.groups()
        values = tuple(each.strip() for each in listed.split(",")) if word else (value,) if sign else ()
        operator = _OPERATORS.get(sign or word, "DoesNotExist" if negated else "Exists")
        if not (negated and values) and (operator not in ("Gt", "Lt") or value.isdigit()):
            with suppress(ValueError):
                return Requirement(label_key(key), operator, tuple(map(label_value, values)))
    raise bad_request(f"unable to parse requirement: {term!r:.300}; write it like app=web, !app or app in (a,b)")


def _field_term(resource: Resource, term: str) -> Callable[[Object, str], bool]:
    if (form := re.fullmatch(r"([^!=]*)(!=|==|=)(.*)", term)) is None:
        raise bad_request(f"invalid selector: {term!r:.300}; write it like metadata.name=web")
    path, equal, value = form[1].strip(), form[2] != "!=", form[3]
    if path == "metadata.name":
        return lambda thing, name: (name == value) == equal
    if path == "metadata.namespace":
        return lambda thing, name: (thing.namespace == value) == equal
    if path not in resource.fields:
        raise bad_request(f"field label not supported: {path:.300}")
    read = resource.fields[path] or (lambda thing: dig(resource.manifest(thing), *path.split(".")) or "")
    return lambda thing, name: (read(thing) == value) == equal
