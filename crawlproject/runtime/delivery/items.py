"""Items as JSON. Reading one back never imports a module or runs stored code."""

import dataclasses
import json
import logging
import sys
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from operator import attrgetter
from typing import Any
from uuid import UUID

from itemadapter import ItemAdapter, is_item
from scrapy import Item

logger = logging.getLogger(__name__)

_TAG = "__type__"
_PLAIN = frozenset((str, int, float, bool, type(None)))
_COLLECTIONS = {kind.__name__: kind for kind in (tuple, set, frozenset)}
# For each type: how to write a value, and how to read it back.
_SCALARS: dict[type, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {
    bytes: (lambda value: value.decode("latin-1"), lambda text: text.encode("latin-1")),
    datetime: (datetime.isoformat, datetime.fromisoformat),
    date: (date.isoformat, date.fromisoformat),
    time: (time.isoformat, time.fromisoformat),
    timedelta: (attrgetter("days", "seconds", "microseconds"), lambda parts: timedelta(*parts)),
    Decimal: (str, Decimal),
    UUID: (str, UUID),
}
_READERS = {kind.__name__: read for kind, (_, read) in _SCALARS.items()}


class _NotData(Exception):
    pass


def dumps(item: Any) -> str:
    """Return an item as JSON. One that holds other objects than data is stored as a feed would show it."""
    try:
        return json.dumps(_encode(item, _refuse))
    except (_NotData, RecursionError):
        return json.dumps({_TAG: "approximate", "value": _approximate(item)})


def _approximate(item: Any) -> Any:
    if not is_item(item):
        return str(item)
    adapter, fields = ItemAdapter(item), []
    for name, value in adapter.items():
        serialise = adapter.get_field_meta(name).get("serializer", lambda same: same)
        try:
            encoded = _encode(serialise(value), str)
        except Exception:  # it contains itself, or a later pipeline was to make it fit its serializer
            encoded = str(value)
        fields.append([_encode(name, str), encoded])
    return {_TAG: "dict", "value": fields}


def _refuse(value: Any) -> Any:
    raise _NotData


def _encode(value: Any, other: Callable[[Any], Any]) -> Any:
    kind = type(value)
    if kind in _PLAIN or isinstance(value, str | int | float):
        return value
    if isinstance(value, list):
        return [_encode(one, other) for one in value]
    if kind is dict:
        if _TAG not in value and all(type(key) is str for key in value):
            return {key: _encode(one, other) for key, one in value.items()}
        return {_TAG: "dict", "value": _pairs(value, other)}
    if kind in _SCALARS:
        return {_TAG: kind.__name__, "value": _SCALARS[kind][0](value)}
    for name, collection in _COLLECTIONS.items():
        if isinstance(value, collection):
            return {_TAG: name, "value": [_encode(one, other) for one in value]}
    if is_item(value):
        fields = _pairs(ItemAdapter(value), other)
        return {_TAG: "item", "class": [kind.__module__, kind.__qualname__], "value": fields}
    return other(value)


def _pairs(mapping: Any, other: Callable[[Any], Any]) -> list[Any]:
    return [[_encode(key, other), _encode(one, other)] for key, one in mapping.items()]


class ItemReader:
    """Reads stored items, and warns once of each way in which they differ from the originals."""

    def __init__(self) -> None:
        self._warned: set[str] = set()

    def loads(self, text: str) -> Any:
        return json.loads(text, object_hook=self._decode)

    def _decode(self, value: dict[str, Any]) -> Any:
        match tag := value.get(_TAG):
            case None:
                return value
            case "dict":
                return dict(value["value"])
            case "item":
                module, name = value["class"]
                return self._item(module, name, dict(value["value"]))
            case "approximate":
                self._warn("Some waiting items held objects that are not data. They come as dicts, with these as text.")
                return value["value"]
        return (_COLLECTIONS | _READERS)[tag](value["value"])

    def _item(self, module: str, name: str, fields: dict[Any, Any]) -> Any:
        try:
            return _rebuild(attrgetter(name)(sys.modules[module]), fields)
        except (LookupError, AttributeError, TypeError, ValueError):
            self._warn(f"Waiting items of the class {name} come as dicts: it has changed, or is not imported.")
            return fields

    def _warn(self, message: str) -> None:
        if message not in self._warned:
            self._warned.add(message)
            logger.warning("%s", message)


def _rebuild(cls: Any, fields: dict[Any, Any]) -> Any:
    """Make an item without its constructor's conversions, which its values have been through already."""
    if not (isinstance(cls, type) and ItemAdapter.is_item_class(cls)):
        raise TypeError
    item: Any
    if issubclass(cls, Item | dict):
        item = cls()
        item.update(fields)
    elif dataclasses.is_dataclass(cls) or hasattr(cls, "__attrs_attrs__"):
        item = object.__new__(cls)
        for name, value in fields.items():
            object.__setattr__(item, name, value)
    else:
        item = getattr(cls, "model_construct", cls)(**fields)  # pydantic's
    return item
