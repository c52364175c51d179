"""Requests as JSON. Reading one back never imports a module or runs stored code."""

import json
import sys
from inspect import ismemberdescriptor
from typing import Any

from scrapy import Request, Spider
from w3lib.url import safe_url_string

from crawlproject.runtime.slots import explicit_slot

_TAG = "__type__"
_PLAIN = (str, int, float, bool, type(None))


class Serialiser:
    def __init__(self, spider: Spider) -> None:
        self._spider = spider
        self._names: dict[Any, str] = {}

    def dumps(self, request: Request) -> str:
        """Raise ``ValueError`` unless the request would come back exactly as it is."""
        cls = type(request)
        if not request.meta.get("verbatim_url") and safe_url_string(request.url, request.encoding) != request.url:
            raise ValueError("its URL changes each time that it is read")
        fields = {name: getattr(request, name) for name in request.attributes}
        fields.update(
            callback=self._method_name(request.callback),
            errback=self._method_name(request.errback),
            headers=dict(request.headers.items()),
            meta=_meta(request),
        )
        if cls is Request:  # its empty values are its defaults; a subclass's need not be
            fields = {name: value for name, value in fields.items() if value}
        else:
            fields["class"] = [cls.__module__, cls.__name__]
            if _request_class(*fields["class"]) is not cls:
                raise ValueError(f"{cls.__name__} is not at the top level of its module")
        try:
            text = json.dumps(_encode(fields), separators=(",", ":"))
        except RecursionError:
            raise ValueError("it contains itself") from None
        # A constructor may change its arguments, or take some that it doesn't list in `attributes`.
        if cls is not Request and _state(self.loads(text)) != _state(request):
            raise ValueError(f"a {cls.__name__} cannot be rebuilt from its attributes")
        return text

    def loads(self, text: str) -> Request:
        """Raise ``ValueError`` if the spider has changed so that the request no longer fits it."""
        try:
            fields = dict(json.loads(text, object_hook=_decode))
            cls = _request_class(*fields.pop("class")) if "class" in fields else Request
        except (TypeError, LookupError, AttributeError, RecursionError):
            raise ValueError("it is not a stored request") from None
        if cls is None:
            raise ValueError("its request class is no longer imported")
        for role in filter(fields.get, ("callback", "errback")):
            name, fields[role] = fields[role], getattr(self._spider, str(fields[role]), None)
            if not callable(fields[role]):
                raise ValueError(f"the spider no longer has the method {name}")
        try:
            return cls(**fields)
        except Exception as error:
            raise ValueError(f"{cls.__name__}() raises {type(error).__name__}: {error}") from error

    def _method_name(self, method: Any) -> str | None:
        if method is None:
            return None
        if getattr(method, "__self__", None) is self._spider and hasattr(method, "__func__"):
            if method.__func__ not in self._names:  # by identity, since a decorator may have changed __name__
                for cls in type(self._spider).__mro__:
                    for name, value in vars(cls).items():
                        if value is method.__func__ and getattr(self._spider, name) == method:
                            self._names[value] = name
            if method.__func__ in self._names:
                return self._names[method.__func__]
        raise ValueError(f"{getattr(method, '__name__', 'its callback')} is not a method of the spider")


def _meta(request: Request) -> dict[str, Any]:
    chosen = explicit_slot(request) is not None
    return {key: value for key, value in request.meta.items() if chosen or key != "download_slot"}


def _state(request: Request) -> dict[str, Any]:
    own_classes = [cls for cls in type(request).__mro__ if cls not in Request.__mro__]
    slots = [name for cls in own_classes for name, value in vars(cls).items() if ismemberdescriptor(value)]
    names = [*request.attributes, *slots, *getattr(request, "__dict__", ())]
    return {name: getattr(request, name, None) for name in names} | {"meta": _meta(request)}


def _request_class(module: str, name: str) -> type[Request] | None:
    cls = getattr(sys.modules.get(module), name, None)
    return cls if isinstance(cls, type) and issubclass(cls, Request) else None


def _encode(value: Any) -> Any:
    kind = type(value)
    if kind in _PLAIN:
        return value
    if kind is list:
        return [_encode(item) for item in value]
    if kind is dict:
        if _TAG not in value and all(type(key) is str for key in value):
            return {key: _encode(item) for key, item in value.items()}
        return {_TAG: "dict", "value": [[_encode(key), _encode(item)] for key, item in value.items()]}
    if kind is tuple:
        return {_TAG: "tuple", "value": [_encode(item) for item in value]}
    if kind is bytes:
        return {_TAG: "bytes", "value": value.decode("latin-1")}
    if isinstance(value, str) and kind.__module__.startswith("lxml"):  # link text, with a pointer to its page
        return str(value)
    raise ValueError(f"it carries an object of type {kind.__name__}")


def _decode(value: dict[str, Any]) -> Any:
    match value.get(_TAG):
        case "dict":
            return dict(value["value"])
        case "tuple":
            return tuple(value["value"])
        case "bytes":
            return value["value"].encode("latin-1")
    return value
