from tests.dealer.model import SCHEDULER
from towtank.searching.faults import SystemFaults


class DealerFaults(SystemFaults):
    remote_watchers = (SCHEDULER,)


PART = DealerFaults
