"""Converts between the model's messages and their protobuf counterparts.

The converters are derived once from the descriptors, by matching names, so a field that only one side has
is an error at import and not a silent loss on the wire.
"""

from collections.abc import Callable
from functools import cache, lru_cache
from inspect import getmodule
from typing import Any

from google.protobuf.descriptor import Descriptor, FieldDescriptor
from msgspec import structs

from towtank.actors.generated import fabric_pb2
from towtank.clusters.fleet.kinds import KINDS
from towtank.clusters.kube import objects
from towtank.clusters.kube.api import messages
from towtank.clusters.kube.objects import pod, selectors

Convert = Callable[[Any], Any]

# The structs that a kind is made of are found in that kind's module.
_MODULES = (messages, objects, pod, selectors, *map(getmodule, KINDS.values()))
_CLASSES: dict[str, Any] = {name: each for module in _MODULES for name, each in vars(module).items()}
# A spec is the same for all pods of a template, so converting it once saves most of the work.
_SHARED = ("PodSpec", "PodTemplate")
_REMEMBERED = 1024


def _model_class(descriptor: Descriptor) -> Any:
    found = _CLASSES[descriptor.name]
    if list(found.__struct_fields__) != [field.name for field in descriptor.fields]:
        raise TypeError(f"{descriptor.name} has other fields in protos/fabric.proto than in the model")
    return found


def _message_type(field: Any) -> Descriptor:
    descriptor: Descriptor = field.message_type
    return descriptor


def _is_map(field: FieldDescriptor) -> bool:
    return field.message_type is not None and field.message_type.GetOptions().map_entry


def _words(field: Any) -> list[str]:
    """An enum's values as the model spells them: `VERB_UPDATE_STATUS` is "update_status"."""
    return [value.name.partition("_")[2].lower() for value in field.enum_type.values]


# Encoding gives nested dictionaries, which a message's constructor turns into protobuf in C.


def _field_encoder(field: FieldDescriptor) -> Convert | None:
    """None where the model's value can be handed over as it is."""
    if field.enum_type is not None:
        return {word: number for number, word in enumerate(_words(field))}.__getitem__
    if field.message_type is None or _is_map(field):
        return None
    if _message_type(field).name == "Amount":
        return lambda amounts: [{"key": key, "value": value} for key, value in amounts.items()]
    encode = _encoder(_message_type(field))
    return (lambda items: [encode(item) for item in items]) if field.is_repeated else encode


@cache
def _encoder(descriptor: Descriptor) -> Convert:
    if descriptor.name == "Object":
        kinds = {
            _model_class(_message_type(each)): (each.name, _encoder(_message_type(each))) for each in descriptor.fields
        }

        def encode_kind(thing: Any) -> dict[str, Any]:
            name, encode = kinds[type(thing)]
            return {name: encode(thing)}

        # An object is sent again with each poll and to each watcher.
        return _remembering_by_identity(fabric_pb2.Object, encode_kind)

    _model_class(descriptor)
    plan = [(field.name, _field_encoder(field), field.has_presence) for field in descriptor.fields]

    def encode(value: Any) -> dict[str, Any]:
        return {
            name: item if convert is None else convert(item)
            for (name, convert, has_presence), item in zip(plan, structs.astuple(value), strict=False)
            if item or (has_presence and item is not None)
        }

    return (
        _remembering_by_identity(getattr(fabric_pb2, descriptor.name), encode) if descriptor.name in _SHARED else encode
    )


def _remembering_by_identity(message_class: Any, encode: Convert) -> Convert:
    # Holding the value keeps its id from being used again.
    known: dict[int, tuple[Any, Any]] = {}

    def encode_once(value: Any) -> Any:
        if (entry := known.get(id(value))) is None:
            if len(known) >= _REMEMBERED:
                known.clear()
            entry = known[id(value)] = (value, message_class(**encode(value)))
        return entry[1]

    return encode_once


def _field_decoder(field: FieldDescriptor) -> Convert | None:
    if field.enum_type is not None:
        return _words(field).__getitem__
    if _is_map(field):
        return lambda entries: {key: entries[key] for key in sorted(entries)}
    if field.message_type is None:
        return tuple if field.is_repeated else None
    if _message_type(field).name == "Amount":
        return lambda amounts: {amount.key: amount.value for amount in amounts}
    decode = _decoder(_message_type(field))
    return (lambda items: tuple([decode(item) for item in items])) if field.is_repeated else decode


def _zero(field: FieldDescriptor) -> Any:
    """The model's value for a field that is absent on the wire."""
    if field.is_repeated:
        return {} if _is_map(field) or (field.message_type and _message_type(field).name == "Amount") else ()
    return None if field.has_presence else _words(field)[0] if field.enum_type else field.default_value


@cache
def _decoder(descriptor: Descriptor) -> Convert:
    plan = {field: (field.name, _field_decoder(field)) for field in descriptor.fields}
    if descriptor.name == "Object":

        def decode_kind(message: Any) -> Any:
            [(field, value)] = message.ListFields()
            return plan[field][1](value)  # type: ignore[misc]

        return _remembering_by_content(fabric_pb2.Object, decode_kind)

    model = _model_class(descriptor)
    # Protobuf leaves zero values off the wire. These are the fields where the model's default is something else.
    fields = structs.fields(model)
    defaults: dict[str, Any] = {each.name: {} if each.default_factory is dict else each.default for each in fields}
    zeros = {field.name: zero for field in descriptor.fields if (zero := _zero(field)) != defaults[field.name]}

    def decode(message: Any) -> Any:
        values = zeros.copy()
        for field, value in message.ListFields():
            name, convert = plan[field]
            values[name] = value if convert is None else convert(value)
        return model(**values)

    return (
        _remembering_by_content(getattr(fabric_pb2, descriptor.name), decode) if descriptor.name in _SHARED else decode
    )


def _remembering_by_content(message_class: Any, decode: Convert) -> Convert:
    decode_once = lru_cache(_REMEMBERED)(lambda serialised: decode(message_class.FromString(serialised)))
    return lambda message: decode_once(message.SerializeToString(deterministic=True))


_CONTENTS: list[Any] = list(fabric_pb2.Envelope.DESCRIPTOR.oneofs_by_name["message"].fields)
_ENCODERS = {_model_class(each.message_type): (each.name, _encoder(each.message_type)) for each in _CONTENTS}
_DECODERS = {each.name: _decoder(each.message_type) for each in _CONTENTS}

# An address, the sender's rank, the time at which the message is due there, and the message.
Addressed = tuple[str, int, float, messages.Message]


def encode_batch(outgoing: list[Addressed]) -> fabric_pb2.Batch:
    batch = fabric_pb2.Batch()
    add_to_batch(batch, outgoing)
    return batch


def add_to_batch(batch: fabric_pb2.Batch, outgoing: list[Addressed]) -> None:
    add = batch.envelopes.add
    for address, rank, due, message in outgoing:
        name, encode = _ENCODERS[type(message)]
        add(address=address, rank=rank, due=due, **{name: encode(message)})


def decode_batch(batch: fabric_pb2.Batch) -> list[Addressed]:
    incoming = []
    for envelope in batch.envelopes:
        name = envelope.WhichOneof("message") or ""
        incoming.append((envelope.address, envelope.rank, envelope.due, _DECODERS[name](getattr(envelope, name))))
    return incoming
