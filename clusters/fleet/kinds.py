"""Every kind of object that an API server holds."""

from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, get_args

from towtank.clusters.fleet.registry import SYSTEMS
from towtank.clusters.kube.objects import KubeObject, Object

if TYPE_CHECKING:
    AnyObject = Object
else:
    # msgspec needs the union in order to decode an object by its kind.
    AnyObject = reduce(or_, (kind for system in SYSTEMS.values() for kind in system.kinds), KubeObject)

KINDS: dict[str, type[Object]] = {kind.__name__: kind for kind in get_args(AnyObject)}
