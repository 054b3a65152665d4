"""`release-deleted-candidate`: a candidate stops waiting, and so frees its room, once its chaperon is gone."""

from towtank.clusters.systems.admiralty.candidate import CandidatePlugin
from towtank.clusters.systems.admiralty.objects import PodChaperon


class ReleasingCandidatePlugin(CandidatePlugin):
    def ends_wait(self, chaperon: PodChaperon | None) -> bool:
        return chaperon is None or super().ends_wait(chaperon)
