"""Every kind of object that an API server holds."""

from typing import get_args

from towtank.clusters.fleet.registry import SystemObject
from towtank.clusters.kube.objects import KubeObject, Object

AnyObject = KubeObject | SystemObject
KINDS: dict[str, type[Object]] = {kind.__name__: kind for kind in get_args(AnyObject)}
