"""What is stored in Redis, as bytes. All of it is data, and is checked as it is read back."""

import json
import struct
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields
from math import isfinite
from typing import Any, NamedTuple, TypeVar

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray

from crawlproject.frontier.redirects import Chain
from crawlproject.frontier.table import UrlTable
from crawlproject.model import Flag, Kind, PageState, Reason, State, Tier
from strategies.duplicates.signatures import Signature

T = TypeVar("T")
Keys = NDArray[np.uint64]

MAX_ENTRY = 512 << 20
LOCAL_COLUMNS = ("site", "parent", "original")
"""They hold ids."""
SITE_FACTS = ("origin", "slot", "paused_until", "trouble", "failures", "listings", "lifetimes", "doubt", "not_found")
"""What a site's next owner is told, in the stored order."""
OFFERED_FLAGS = Flag.SEED | Flag.STORED_REQUEST | Flag.EXEMPT | Flag.TRAP_EXEMPT
_LINKS_HEAD = struct.Struct("<III")
_SIGNATURE_HEAD = struct.Struct("<6q?")
_REASONS = np.isin(np.arange(256), list(Reason))


class Garbage(ValueError):
    """An entry that no worker has written."""


class Name(NamedTuple):
    """What a URL is. It never changes."""

    key: int
    text: str
    slot: str | None
    request: str | None
    parent: int | None
    parent_text: str | None
    """Left out where the reader has it anyway."""


class Offer(NamedTuple):
    """A URL for its owner to queue. Offering it twice does no harm."""

    name: Name
    depth: int
    kind: int
    tier: int
    priority: int
    flags: int


class Links(NamedTuple):
    """The links from one page into one partition. They replace that page's earlier ones."""

    source: int
    text: str
    depth: int
    degree: int
    """Of all its links."""
    targets: list[int]
    """Their keys. They are few, so a list costs less than an array."""


class Update(NamedTuple):
    """A strategy's change to the numbers of another worker's URLs."""

    number: str
    adds: bool
    keys: Keys
    values: NDArray[np.float64]


class Hop(NamedTuple):
    """A redirect to another worker's URL, with the way that it has come."""

    target: int
    chain: Chain


class Message(NamedTuple):
    """What one commit sends to one partition."""

    offers: list[Offer]
    links: list[Links]
    updates: list[Update]
    hops: list[Hop]
    lost: list[int]
    """The keys of URLs to fetch again, because a folder has lost their latest visits."""


class Stamp(NamedTuple):
    """Which folder holds a page's latest visit, and under which number."""

    folder: str
    visit: int


@contextmanager
def checked() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, ArithmeticError, RecursionError, zlib.error, struct.error) as error:
        raise Garbage(str(error)) from error


def plain(value: Any) -> Any:
    """Return the JSON form of an array, of bytes, or of a dataclass."""
    if isinstance(value, np.ndarray):
        return value.tolist()
    if isinstance(value, bytes):
        return b64encode(value).decode()
    return {field.name: getattr(value, field.name) for field in fields(value)}


_to_json = json.JSONEncoder(separators=(",", ":"), default=plain, check_circular=False).encode


def pack(value: Any) -> bytes:
    return isal_zlib.compress(_to_json(value).encode(), 1)


def unpack(data: bytes) -> Any:
    with checked():
        return json.loads(_inflate(data))


def _inflate(data: bytes) -> bytes:
    inflater = zlib.decompressobj()
    whole = inflater.decompress(data, MAX_ENTRY)
    _require(inflater.eof)
    return whole


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("a value is out of its range")


def _typed(value: Any, *kinds: type) -> Any:
    _require(type(value) in kinds)
    if isinstance(value, str):
        value.encode()  # a lone surrogate cannot be stored
    return value


def _int(value: Any, least: int, most: int) -> int:
    _require(type(value) is int and least <= value <= most)
    return int(value)


def _key(value: Any) -> int:
    return _int(value, 0, 2**64 - 1)


def _name(key: Any, text: Any, slot: Any, request: Any, parent: Any, parent_text: Any) -> Name:
    slot, request, parent_text = (_typed(value, str, type(None)) for value in (slot, request, parent_text))
    return Name(_key(key), _typed(text, str), slot, request, None if parent is None else _key(parent), parent_text)


def _offer(name: Any, depth: Any, kind: Any, tier: Any, priority: Any, flags: Any) -> Offer:
    numbers = _int(depth, 0, 2**30), _int(kind, Kind.PAGE, Kind.SITEMAP), _int(tier, Tier.LAST, Tier.LOGIN)
    return Offer(_name(*name), *numbers, _int(priority, -(2**31), 2**31 - 1), _int(flags, 0, 2**16) & OFFERED_FLAGS)


def _keys(values: Any) -> Keys:
    keys = np.array(values, np.uint64)
    _require(keys.ndim == 1)
    return keys


def _links(source: Any, text: Any, depth: Any, degree: Any, targets: Any) -> Links:
    return Links(_key(source), _typed(text, str), _int(depth, 0, 2**30), _int(degree, 0, 2**20), [*map(_key, targets)])


def _update(number: Any, adds: Any, keys: Any, values: Any) -> Update:
    update = Update(_typed(number, str), _typed(adds, bool), _keys(keys), np.array(values, np.float64))
    _require(update.values.shape == update.keys.shape and np.isfinite(update.values).all())
    return update


def _hop(target: Any, chain: Any) -> Hop:
    hops, cookie = chain
    return Hop(_key(target), Chain(tuple(map(_key, hops)), _int(cookie, -1, len(hops))))


def _each(read: Callable[..., T], items: Sequence[Any]) -> list[T]:
    return [read(*item) for item in items]


def message(data: bytes) -> Message:
    with checked():
        offers, links, updates, hops, lost = _padded(unpack(data), 4, [])
        return Message(
            _each(_offer, offers), _each(_links, links), _each(_update, updates), _each(_hop, hops), [*map(_key, lost)]
        )


def _padded(values: Any, format_1_length: int, *defaults: Any) -> list[Any]:
    """Return a list with the values that format 2 has added at its end, if format 1 wrote it."""
    _typed(values, list)
    return [*values, *defaults] if len(values) == format_1_length else list(values)


def site(values: Any) -> dict[str, Any]:
    """Return a site's facts by name."""
    with checked():
        facts = dict(zip(SITE_FACTS, _padded(values, 7, None, None), strict=True))
        _typed(facts["doubt"], dict, type(None))
        _typed(facts["not_found"], int, type(None))
        return facts


def names(data: bytes) -> list[Name]:
    with checked():
        return _each(_name, unpack(data))


def row_type(table: UrlTable) -> np.dtype[np.void]:
    """Return the layout of a URL's row in Redis, where ``original`` is a key, or 0."""
    local = table.local_columns.union(LOCAL_COLUMNS)
    own = [(name, column.dtype.str) for name, column in sorted(table.columns.items()) if name not in local]
    return np.dtype([*own, ("original", "<u8")])


def pack_rows(rows: NDArray[np.void]) -> bytes:
    return isal_zlib.compress(rows.tobytes(), 1)


def rows(data: bytes, dtype: np.dtype[np.void]) -> NDArray[np.void]:
    with checked():
        found = np.frombuffer(_inflate(data), dtype)
        _require(((found["state"] <= State.ELSEWHERE) & (found["kind"] <= Kind.UNWANTED)).all())
        _require(_REASONS[found["reason"]].all() and np.isfinite(found["score"]).all())
        _require(_REASONS[found["before"]].all() and (found["depth"] >= 0).all())
        _require(((found["lane"] >= Tier.LAST) & (found["lane"] <= Tier.LOGIN) & np.isfinite(found["boost"])).all())
        return found


def pack_links(links: Links) -> bytes:
    text = links.text.encode()
    return (
        _LINKS_HEAD.pack(links.depth, links.degree, len(text))
        + text
        + struct.pack(f"<{len(links.targets)}Q", *links.targets)
    )


def links(source: bytes, data: bytes) -> Links:
    with checked():
        depth, degree, length = _LINKS_HEAD.unpack_from(data)
        text, targets = data[_LINKS_HEAD.size :][:length], np.frombuffer(data[_LINKS_HEAD.size + length :], "<u8")
        return _links(int(source), text.decode(), depth, degree, targets.tolist())


def pack_signature(found: Signature) -> bytes:
    numbers = found.text, found.pieces, found.order, found.title, found.captions, found.identity
    return isal_zlib.compress(_SIGNATURE_HEAD.pack(*numbers, found.is_shell) + found.pictures, 1)  # for its checksum


def signature(data: bytes) -> Signature:
    with checked():
        text, pieces, order, title, captions, identity, is_shell = _SIGNATURE_HEAD.unpack_from(data := _inflate(data))
        return Signature(text, pieces, order, title, data[_SIGNATURE_HEAD.size :], captions, identity, is_shell)


# The first two point into a folder. The third was added later, and is packed after the stamp.
_PAGE_STATE = [field for field in fields(PageState) if field.name not in ("visit", "payload", "is_rendered")]


def pack_page_state(page_state: PageState, stamp: Stamp | None = None) -> bytes:
    values = [getattr(page_state, field.name) for field in _PAGE_STATE]
    return _to_json([*values, stamp, int(page_state.is_rendered)]).encode()


def stamp(data: bytes) -> Stamp | None:
    """Return a packed page state's stamp, if it has one."""
    with checked():
        *_, found, _ = _padded(json.loads(data), len(_PAGE_STATE), None, 0)
        return None if found is None else Stamp(_typed(found[0], str), _typed(found[1], int))


def page_state(data: bytes) -> PageState:
    with checked():
        *stored, _, is_rendered = _padded(json.loads(data), len(_PAGE_STATE), None, 0)
        values = dict(zip((field.name for field in _PAGE_STATE), stored, strict=True))
        for field in _PAGE_STATE:
            values[field.name] = like(field.default, values[field.name])
        _require(len(values["gaps"]) % 4 == 0 and values["standing"] < 256 and values["run"] < 2**31)
        return PageState(**values, is_rendered=bool(_typed(is_rendered, int)))


def like(example: Any, value: Any) -> Any:
    """Convert a JSON value to the example's type, or raise. An example of ``None`` is an optional number."""
    if isinstance(example, bytes):
        return b64decode(value, validate=True)
    if isinstance(example, str):
        return _typed(value, str)
    _require((value is None and example is None) or (isfinite(value) and abs(value) < 2**63))
    return int(value) if type(example) is int else value
