import pytest
from hypothesis import given
from hypothesis import strategies as st

from towtank.report.series import Bins

TIMES = st.floats(0, 1e6)


@given(st.lists(st.tuples(TIMES, TIMES).map(sorted), max_size=8))
def test_merging_bins_loses_nothing(spans):
    bins = Bins(16)
    for start, end in spans:
        bins.spread("queued", start, end, 2)
    end = 1 + max((end for _, end in spans), default=0)
    assert len(bins.edges(end)) == len(bins.totals("queued", end)) + 1 <= 17
    assert sum(bins.totals("queued", end)) == pytest.approx(sum(2 * (end - start) for start, end in spans), abs=1e-6)
