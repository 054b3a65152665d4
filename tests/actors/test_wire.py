import math
from collections import Counter
from functools import cache

import msgspec
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec import inspect

from tests.support import scenario
from towtank.actors.codec import decode_batch, encode_batch
from towtank.actors.engine import Reading, offset
from towtank.actors.generated import fabric_pb2
from towtank.actors.pacer import bucket, quantile
from towtank.actors.placement import make_shards
from towtank.clusters.fleet.kinds import KINDS
from towtank.clusters.kube.api.messages import Reply, Request, WatchEvent
from towtank.clusters.kube.objects import Object, Value
from towtank.clusters.systems.kueue.reasons import Reason
from towtank.scenario.fleet import plan

SCALARS = {
    inspect.StrType: st.text(max_size=3),
    inspect.IntType: st.integers(-(2**63), 2**63 - 1),
    inspect.FloatType: st.floats(allow_nan=False),
    inspect.BoolType: st.booleans(),
    inspect.NoneType: st.none(),
}


def values_of(kind):
    """Any value of a type of the model, zeros and empty parts included."""
    match kind:
        case inspect.StructType(cls=cls) if cls is Object:
            return st.one_of([values_of(inspect.type_info(each)) for each in KINDS.values()])
        case inspect.StructType(cls=cls) if cls is Value:
            # A patch's reasons have their system's class.
            return values_of(inspect.type_info(Reason))
        case inspect.StructType():
            return st.builds(kind.cls, **{field.name: values_of(field.type) for field in kind.fields})
        case inspect.UnionType():
            return st.one_of([values_of(each) for each in kind.types])
        case inspect.LiteralType():
            return st.sampled_from(kind.values)
        case inspect.VarTupleType():
            return st.lists(values_of(kind.item_type), max_size=1).map(tuple)
        case inspect.DictType():
            return st.dictionaries(values_of(kind.key_type), values_of(kind.value_type), max_size=2)
    return SCALARS[type(kind)]


@cache
def messages_of(kind):
    """Building this takes much longer than drawing from it."""
    return values_of(inspect.type_info(kind))


@pytest.mark.parametrize("kind", [Request, Reply, WatchEvent])
@settings(suppress_health_check=[HealthCheck.too_slow])
@given(data=st.data())
def test_every_message_survives_the_wire(kind, data):
    sent = [("c/component", 3, 1.5, data.draw(messages_of(kind)))]
    assert decode_batch(fabric_pb2.Batch.FromString(encode_batch(sent).SerializeToString())) == sent


def test_the_order_of_a_pods_requests_survives_the_wire():
    spec = msgspec.structs.replace(KINDS["Pod"](name="").spec, requests=dict.fromkeys("zcmab", 1))
    [(*_, reply)] = decode_batch(encode_batch([("c", 0, 0.0, Reply(1, (KINDS["Pod"](name="p", spec=spec),)))]))
    assert list(reply.objects[0].spec.requests) == list("zcmab")


def test_nothing_on_the_wire_is_opaque():
    messages = fabric_pb2.DESCRIPTOR.message_types_by_name.values()
    assert not [field.full_name for message in messages for field in message.fields if field.type == field.TYPE_BYTES]


def test_the_four_roles_never_share_an_actor_and_shards_stop_at_one_a_cluster():
    fleet = plan(scenario("fleet").changed(targets=3)).fleet
    assert [len(make_shards(fleet, shards)) for shards in (1, 2, 100)] == [4, 6, 8]
    for share in make_shards(fleet, 2):
        assert len({(site.role, site.cluster == "source") for site in share.sites}) == 1


@pytest.mark.parametrize("ahead", [0.0, 86400.0, -3.5])
def test_a_clocks_offset_is_found_within_the_quickest_round_trip(ahead):
    trips = [(0.0, 0.4, 0.5), (1.0, 1.001, 1.004), (2.0, 2.01, 2.3)]
    readings = [Reading(asked, read + ahead, answered) for asked, read, answered in trips]
    assert math.isclose(offset(readings), ahead, abs_tol=0.002 if ahead else 0)


def test_lag_is_rounded_up():
    histogram = Counter(map(bucket, [0.001] * 98 + [0.1001, 7.2]))
    assert (quantile(histogram, 0.99), quantile(histogram, 1.0)) == (0.101, 8.0)
