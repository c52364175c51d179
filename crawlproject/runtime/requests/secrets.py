"""Recognises passwords, cookies and tokens in a request, so that they are never stored."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, quote, quote_plus

from scrapy import Request
from scrapy.http import Response

from crawlproject.formats import urls

_PASSWORD = r"pass(?:word|wd|phrase|code|wort)|(?<![a-z])(?:pass|pwd?)(?![a-z])|secret(?:key)?s?(?![a-z])"
_KEY = rf"{_PASSWORD}|api[-_]?key|access[-_]?token"
_PASSWORD_NAME = re.compile(_PASSWORD, re.IGNORECASE)
_SECRET_NAME = re.compile(
    rf"{_KEY}|auth(?!or(?!i[sz]))|credential|[cx]srf|cookie(?!jar)|session|jwt|bearer|(?<![a-z])(?:pin|otp)(?![a-z])"
    r"|(?<!page)(?<!page_)(?<!next)(?<!next_)(?<!continuation)(?<!continuation_)token",
    re.IGNORECASE,
)
# Fewer names count in a URL, where "token" or "session" usually pages through a list or names a page.
_PARAMETER = re.compile(rf"([?&;][\w.-]{{0,40}}?(?:{_KEY})[\w.-]{{0,40}}=)[^&#\s\"]+", re.IGNORECASE)
_PLAIN_HEADER = re.compile(
    rb"accept(-.*)?|content-(type|length|language)|if-.*|sec-(ch|fetch)-.*|user-agent|referer|origin|host|range|dnt|te"
    rb"|cache-control|pragma|priority|connection|upgrade-insecure-requests|x-requested-with",
    re.IGNORECASE,
)
_TOKEN = re.compile(r"(?!/|\w+://)(?:(?=.*\d)(?=.*[A-Za-z])\S{8,}|\S{16,})")
_PASSWORD_INPUT = re.compile(rb"<input\b[^<>]{0,1000}?\btype\s*=\s*[\"']?password[^<>]*", re.IGNORECASE)
_INPUT_NAME = re.compile(rb"\sname\s*=\s*[\"']?([^\"'\s]+)", re.IGNORECASE)
_PART_NAME = re.compile(r"\bname=\"([^\"]{1,100})\"\r\n\r\n([^\r]*)|<([\w:]{1,100})>([^<]*)")
_AFTER_ORIGIN = re.compile(r"(\w+://[^/?#]*)?(.*)", re.DOTALL)


def _scrub_named(text: str) -> str:
    """Text whose URLs have lost their passwords and keys, as far as their names give them away."""
    text = urls.redact(text) if "@" in text else text
    return _PARAMETER.sub(r"\1...", text) if "?" in text else text


class Secrets:
    """A field can have any name. So bodies, cookies and unusual headers count as secret whatever they hold,
    and elsewhere a secret is also known by its value, which is learned where it first appears."""

    MIN_LENGTH = 6  # shorter values turn up everywhere by chance
    MAX_VALUES = 256

    def __init__(self) -> None:
        self._password_fields: set[str] = set()
        self._lasting: dict[str, None] = {}
        self._passing: dict[str, None] = {}
        """Cookies and tokens come without end, and must not push the passwords out."""

    def learn_named(self, values: Mapping[str, Any]) -> None:
        """From settings, or a spider's attributes."""
        named = (value for name, value in _leaves(values) if _SECRET_NAME.search(name))
        self._learn(self._lasting, (value for value in named if not value.startswith(("/", "http:", "https:"))))

    def learn_cookies(self, response: Response) -> None:
        cookies = [line.decode("latin-1").partition(";")[0] for line in response.headers.getlist(b"Set-Cookie")]
        self._learn_tokens(cookie.partition("=")[2].strip('" ') for cookie in cookies)

    def learn_body(self, request: Request, response: Response) -> None:
        if request.body:
            # What an answer has in lists is data; a token stands by itself.
            self._learn_tokens(value for _, value in _leaves(_json(response.body), lists=False))
        for tag in _PASSWORD_INPUT.findall(response.body):
            self._password_fields.update(name.decode("latin-1") for name in _INPUT_NAME.findall(tag))

    def learn_request(self, request: Request, *, from_login: bool) -> None:
        """``from_login`` is for the requests that a step of a login makes: that is where a token is handed on."""
        if passwords := self._passwords(request):
            self._learn(self._lasting, passwords)
            self._learn_tokens(value for _, value in _fields(request))  # the form's own token
        self._learn_tokens(word for value in _own_headers(request) for word in value.split())
        self._learn_tokens(value for _, value in _leaves(request.cookies))
        if from_login:
            carried = _leaves([request.meta, request.cb_kwargs])
            self._learn_tokens(value for name, value in carried if name not in ("link_text", "download_slot"))

    def _learn_tokens(self, values: Iterable[str]) -> None:
        self._learn(self._passing, filter(_TOKEN.fullmatch, values))

    def _learn(self, known: dict[str, None], values: Iterable[str]) -> None:
        for value in values:
            if len(value) >= self.MIN_LENGTH:
                raw = value.encode(errors="replace")
                for spelling in {value, quote(raw), quote_plus(raw)}:
                    known.pop(spelling, None)
                    known[spelling] = None
        while len(known) > self.MAX_VALUES:
            del known[next(iter(known))]

    def _passwords(self, request: Request) -> list[str]:
        fields = _fields(request)
        return [value for name, value in fields if name in self._password_fields or _PASSWORD_NAME.search(name)]

    def has_password(self, request: Request) -> bool:
        return bool(self._passwords(request))

    def found_in(self, request: Request) -> str | None:
        """What may be secret about a request, if anything."""
        if request.body:
            return "it has a body, which may hold a secret"
        if request.cookies or _own_headers(request):
            return "it has cookies or a header that may be secret"
        parts = [request.url, request.meta, request.cb_kwargs, dict(request.headers), request.flags]
        leaks = any(_SECRET_NAME.search(name) or self.scrub(value) != value for name, value in _leaves(parts))
        if leaks or "@" in str(request.meta.get("proxy")) or self.has_password(request):
            return "it seems to hold a secret"
        return None

    def scrub(self, text: str) -> str:
        """Text without the secrets that its names give away, or that have been learned. A URL keeps its host."""
        origin, rest = _AFTER_ORIGIN.findall(_scrub_named(text))[0]
        for known in (self._lasting, self._passing):
            for value in [value for value in known if value in rest]:
                rest = rest.replace(value, "...")
        return f"{origin}{rest}"


def has_password_box(response: Response) -> bool:
    return bool(_PASSWORD_INPUT.search(response.body))


def _fields(request: Request) -> list[tuple[str, str]]:
    fields = parse_qsl(request.url.partition("?")[2])
    if request.body:
        text = request.body.decode(errors="replace")
        parts = [(a or c, b or d) for a, b, c, d in _PART_NAME.findall(text)]  # multipart and XML
        fields += list(_leaves(_json(request.body))) or parts or parse_qsl(text)
    return fields


def _own_headers(request: Request) -> list[str]:
    unusual = (values for name, values in request.headers.items() if not _PLAIN_HEADER.fullmatch(name))
    return [value.decode("latin-1") for values in unusual for value in values]


def _json(body: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(body) if body.lstrip()[:1] in (b"{", b"[") else None
    return None


def _leaves(value: Any, *, lists: bool = True) -> Iterator[tuple[str, str]]:
    """Each text in nested data, with the keys that lead to it."""
    stack, seen = [("", value)], set[int]()
    while stack:
        name, value = stack.pop()
        if isinstance(value, str | bytes):
            if value:
                yield name, _text(value)
        elif id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, dict):
                stack.extend((f"{name} {_text(key)}".lstrip(), item) for key, item in value.items())
            elif lists and isinstance(value, list | tuple):
                stack.extend((name, item) for item in value)


def _text(value: Any) -> str:
    return value.decode("latin-1") if isinstance(value, bytes) else str(value)
