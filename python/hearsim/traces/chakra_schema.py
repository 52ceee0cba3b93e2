"""The fields of Chakra's protobuf messages that a replay needs. Parsing skips all others."""

from functools import cache
from typing import Any

_PACKAGE = "hearsim.chakra"
# Each field's name, number and type, and whether it repeats. Text is bytes, so that a name in
# another encoding is no obstacle.
_INTEGER_TYPES = ("int32", "int64", "uint32", "uint64", "sint32", "sint64", "fixed32", "fixed64")
_NUMBER_TYPES = ("double", "float", *_INTEGER_TYPES, "sfixed32", "sfixed64", "bool")
_MESSAGES: dict[str, list[tuple[str, int, str, bool]]] = {
    "Flags": [("values", 1, "bool", True)],
    "Attribute": [
        ("name", 1, "bytes", False),
        *(
            (f"{kind}_value", 3 + 2 * place, kind, False)
            for place, kind in enumerate(_NUMBER_TYPES)
        ),
        ("flags", 28, "Flags", False),
        ("text", 29, "bytes", False),
    ],
    "Metadata": [("version", 1, "bytes", False), ("attributes", 2, "Attribute", True)],
    "Arguments": [("values", 1, "bytes", False), ("types", 3, "bytes", False)],
    "Node": [
        ("id", 1, "uint64", False),
        ("name", 2, "bytes", False),
        ("type", 3, "int32", False),
        ("control_dependencies", 4, "uint64", True),
        ("data_dependencies", 5, "uint64", True),
        ("duration_us", 7, "uint64", False),
        ("inputs", 8, "Arguments", False),
        ("attributes", 10, "Attribute", True),
    ],
}


@cache
def _message_class(name: str) -> Any:
    # protobuf is slow to import
    from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

    fields = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="chakra", package=_PACKAGE, syntax="proto2")
    for message_name, described in _MESSAGES.items():
        message = file.message_type.add(name=message_name)
        for field_name, number, kind, repeats in described:
            label = fields.LABEL_REPEATED if repeats else fields.LABEL_OPTIONAL
            field = message.field.add(name=field_name, number=number, label=label)
            if kind in _MESSAGES:
                field.type, field.type_name = fields.TYPE_MESSAGE, f".{_PACKAGE}.{kind}"
            else:
                field.type = fields.Type.Value(f"TYPE_{kind.upper()}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(f"{_PACKAGE}.{name}"))


def parse(name: str, encoded: bytes) -> Any:
    """A `Metadata` or a `Node`; None if the bytes are no such message."""
    from google.protobuf.message import DecodeError

    try:
        return _message_class(name).FromString(encoded)
    except DecodeError:
        return None
