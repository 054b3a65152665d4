"""MultiKueue's own kind. A manager's links to its targets stand for the MultiKueueClusters."""

from towtank.clusters.kube.objects import ClusterObject
from towtank.clusters.systems.kueue.objects.checks import MULTIKUEUE, AdmissionCheck

# A queue that a scenario gives in shorthand has this check, which uses all of the manager's workers.
IMPLIED_CHECK = AdmissionCheck(name="multikueue", controller=MULTIKUEUE)


class MultiKueueConfig(ClusterObject, frozen=True, kw_only=True):
    """The workers of the admission checks that name it."""

    clusters: tuple[str, ...] = ()
