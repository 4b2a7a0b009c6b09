"""Arrow schemas derived from records, and rows turned back into records."""

import dataclasses
import types
import typing
from collections.abc import Callable, Sequence
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

import pyarrow as pa

R = TypeVar("R")

_SCALARS = {
    str: pa.string(),
    bytes: pa.binary(),
    int: pa.int64(),
    float: pa.float64(),
    bool: pa.bool_(),
    datetime: pa.timestamp("us", tz="UTC"),
}


@cache
def schema_of(record: type) -> pa.Schema:
    return pa.schema([(name, _arrow_type(hint)) for name, hint in _hints(record).items()])


def to_table(record: type[R], rows: Sequence[R]) -> pa.Table:
    columns = {name: [storable(getattr(row, name)) for row in rows] for name in _hints(record)}
    return pa.table(columns, schema=schema_of(record))


def from_table(record: type[R], table: pa.Table) -> list[R]:
    build = _builder(record)
    return [build(row) for row in table.to_pylist()]


@cache
def _hints(record: type) -> dict[str, Any]:
    hints = typing.get_type_hints(record)
    fields = sorted(dataclasses.fields(record), key=lambda field: field.name == "created_at")
    return {field.name: _required(hints[field.name]) for field in fields}


def _defaults(record: type) -> dict[str, Any]:
    """Of the fields that cannot be None. A row has none of a column that is newer than it."""
    hints = typing.get_type_hints(record)
    return {
        field.name: field.default
        for field in dataclasses.fields(record)
        if field.default is not dataclasses.MISSING
        if _required(hints[field.name]) is hints[field.name]
    }


def _required(hint: Any) -> Any:
    if typing.get_origin(hint) in (types.UnionType, typing.Union):
        (hint,) = (arg for arg in typing.get_args(hint) if arg is not type(None))
    return hint


def _arrow_type(hint: Any) -> pa.DataType:
    if typing.get_origin(hint) is typing.Literal:
        return pa.string()
    if typing.get_origin(hint) is tuple:
        return pa.list_(_arrow_type(typing.get_args(hint)[0]))
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        return pa.struct(list(schema_of(hint)))
    return _SCALARS[hint]


def storable(value: Any) -> Any:
    """As it is stored, and so as a key or a filter must have it."""
    if isinstance(value, str) and not value.isascii():
        # Output of the code under test can hold lone surrogates, which Parquet cannot.
        return value.encode("utf-8", "backslashreplace").decode()
    if isinstance(value, tuple) and value and dataclasses.is_dataclass(value[0]):
        return [{name: storable(field) for name, field in vars(item).items()} for item in value]
    if isinstance(value, tuple) and value and isinstance(value[0], str):
        return list(map(storable, value))
    return value


@cache
def _builder(hint: Any) -> Callable[[Any], Any]:
    if typing.get_origin(hint) is tuple:
        item = _builder(typing.get_args(hint)[0])
        return lambda values: None if values is None else tuple(map(item, values))
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        fields = {name: _builder(inner) for name, inner in _hints(hint).items()}
        defaults = _defaults(hint)
        return lambda row: hint(
            **{
                name: defaults.get(name) if (value := row[name]) is None else build(value)
                for name, build in fields.items()
            }
        )
    return lambda value: value
