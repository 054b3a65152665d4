from functools import partial

from towtank.advising.change import Change, SystemAdvice, set_setting


def deal_faster(evidence):
    if evidence.matters("undealt"):
        apply = partial(set_setting, "deal-time", "100ms")
        yield Change("deal-faster", "Deal ten pods a second", apply, "In the dealer's flags, set", "--deal-time=100ms")


class DealerAdvice(SystemAdvice):
    proposers = (deal_faster,)


PART = DealerAdvice
