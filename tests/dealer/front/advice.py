from towtank.advising.change import Change, SystemAdvice
from towtank.advising.edits import Step


def deal_faster(evidence):
    def emulate(data):
        data.setdefault("settings", {})["deal-time"] = "100ms"

    if evidence.matters("undealt"):
        step = Step(None, "In the dealer's flags, set", "--deal-time=100ms", emulate=emulate, subject=["deal-time"])
        yield Change("deal-faster", "Deal ten pods a second", [step])


class DealerAdvice(SystemAdvice):
    proposers = (deal_faster,)


PART = DealerAdvice
