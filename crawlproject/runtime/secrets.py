"""Finds passwords, keys and a login's tokens in requests, so that they are never stored.

A value is a secret if its field, parameter or setting is named like a password or a key; if it looks random and has a
name like ``token`` or ``session``; or if a login has returned it. A login is a request with a password, or a site's
first POST. A URL that holds a secret is stored as a label that starts with ``redacted:``, and is never fetched.
"""

import json
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import parse_qsl, quote, quote_plus, unquote_plus

from scrapy import FormRequest, Request
from scrapy.http import Response

from crawlproject.formats import credentials, urls
from crawlproject.formats.document import Document
from crawlproject.options.storing import StoringSettings

_PLAIN_HEADER = re.compile(
    rb"(?i)accept(-.*)?|content-(type|length|language)|if-.*|sec-(ch|fetch)-.*|user-agent|referer|origin|host|range|dnt"
    rb"|te|cache-control|pragma|priority|connection|upgrade-insecure-requests|x-requested-with"
)
_PART_NAME = re.compile(r"\bname=\"([^\"]{1,100})\"\r\n\r\n([^\r]*)|<([\w:]{1,100})>([^<]*)")
# A name before a value of any type, in JSON, a form, GraphQL, or one of these quoted inside another.
_FIELD_NAME = re.compile(r"(?<![\w.\[\]-])([\w.\[\]-]++)[\\\"']*+\s*+[:=]")


class Secrets:
    """Learns the secret values of one run: those that are named as such, and those that are part of a login."""

    MIN_LENGTH = 6  # shorter values turn up everywhere by chance
    MAX_VALUES = 256

    def __init__(self, storing: StoringSettings | None = None) -> None:
        self._storing = storing or StoringSettings()
        self._password_boxes: set[str] = set()
        self._logins: dict[str, str] = {}  # by origin, the URL of a request with a password, or of the first POST
        self._passwords: dict[str, None] = {}
        self._tokens: dict[str, None] = {}  # kept apart, since they come without end and would push the passwords out

    def learn_named(self, values: Mapping[str, Any]) -> None:
        """Learn the passwords and keys among settings, or a spider's attributes."""
        self._learn(self._passwords, (value for name, value in _leaves(values) if credentials.is_key(name, value)))

    def learn_request(self, request: Request, parent: Request | None) -> None:
        """Learn the credentials that *request* sends, and the tokens that it carries on if *parent* is a login."""
        if passwords := self._find_passwords(request):
            self._learn(self._passwords, passwords)
            self._learn_tokens([*_query(request), *_body(request)])  # the form's own token
        sent = [*_unusual_headers(request), *_leaves(request.cookies)]
        self._learn(self._tokens, (value for name, value in sent if credentials.is_key(name, value)))
        if parent is not None and self.is_login(parent):
            self._learn_tokens([*sent, *_leaves([request.meta, request.cb_kwargs])])

    def learn_response(self, request: Request, response: Response) -> None:
        """Learn the tokens that a login returns or that its site renews, and the names of password boxes."""
        self._password_boxes.update(filter(None, _password_boxes(response)))
        origin = urls.origin(request.url)
        cookies = [_text(line).partition(";")[0].partition("=") for line in response.headers.getlist(b"Set-Cookie")]
        given = [(name, value.strip('" ')) for name, _, value in cookies]
        fields: list[tuple[str, str]] = []
        if request.body or self.is_login(request):
            fields += _leaves(_json(response.body), lists=False)  # what is in lists is data; a token stands by itself
        if self.has_password(request) or (origin not in self._logins and self._may_log_in(request, fields)):
            self._logins[origin] = request.url
        given += fields
        if self.is_login(request):
            self._learn_tokens(given)
        elif origin in self._logins:
            self._learn(self._tokens, (value for name, value in given if credentials.is_key(name, value)))

    def _may_log_in(self, request: Request, answer: Iterable[tuple[str, str]]) -> bool:
        """Return whether a site's first POST may be a login. Where bodies may be stored, it must be given a key."""
        if not request.body:
            return False
        if self._storing.bodies and not self._found_in_body(request):
            return any(credentials.is_key(name, value) for name, value in answer)
        return True  # fields can have any names

    def is_login(self, request: Request) -> bool:
        """Return whether *request* logs in, or is a redirect from one that does."""
        if redirects := request.meta.get("redirect_urls"):
            return any(self._logins.get(urls.origin(url)) == url for url in redirects) or self.has_password(request)
        was_posted = bool(request.body) and self._logins.get(urls.origin(request.url)) == request.url
        return was_posted or self.has_password(request)

    def _learn_tokens(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._learn(self._tokens, (value for name, value in pairs if credentials.is_login_token(name, value)))

    def _learn(self, known: dict[str, None], values: Iterable[str]) -> None:
        for value in values:
            if len(value) >= self.MIN_LENGTH:
                raw = value.encode(errors="replace")
                for spelling in {value, quote(raw), quote_plus(raw)}:
                    known.pop(spelling, None)
                    known[spelling] = None
        while len(known) > self.MAX_VALUES:
            del known[next(iter(known))]

    def _find_passwords(self, request: Request) -> list[str]:
        boxes, has_user = self._password_boxes, credentials.names_user(request.url)
        found = [value for name, value in _body(request) if name in boxes or credentials.PASSWORD_NAME.search(name)]
        for name, value in _query(request):
            # A password box named "p" must not turn "?p=2" into a login.
            is_typed = has_user or isinstance(request, FormRequest) or not credentials.is_words(value)
            if (name in boxes and is_typed) or credentials.is_password_parameter(name, value, has_user=has_user):
                found.append(value)
        return found

    def has_password(self, request: Request) -> bool:
        return bool(self._find_passwords(request))

    def found_in(self, request: Request) -> str | None:
        """Return why *request* must not be stored, or ``None`` if it may be."""
        if request.body and (why := self._found_in_body(request)):
            return why
        if request.cookies:
            return "it has cookies"
        if names := self.unnamed_headers(request):
            return f"it has the header {names[0]}, which may be secret"
        parts = _leaves([request.url, request.meta, request.cb_kwargs, [*request.headers.values()], request.flags])
        leaks = any(credentials.SECRET_NAME.search(name) or self.scrub(value) != value for name, value in parts)
        if leaks or "@" in str(request.meta.get("proxy")) or self.has_password(request):
            return "it seems to hold a secret"
        return None

    def _found_in_body(self, request: Request) -> str | None:
        if not self._storing.bodies:
            return "it has a body, which may hold a secret"
        text, fields = request.body.decode(errors="replace"), _body(request)
        names = [*(name for name, _ in fields), *_FIELD_NAME.findall(unquote_plus(text))]
        if named := next(filter(None, map(credentials.SECRET_NAME.search, names)), None):
            return f"its body has a field with {named[0]!r} in its name"
        if any(self.scrub(value) != value for value in (text, *(value for _, value in fields))):
            return "its body seems to hold a secret"
        return None

    def unnamed_headers(self, request: Request) -> list[str]:
        """Return the names of the headers that browsers don't send, and that the project has not said may be stored."""
        names = dict.fromkeys(name for name, _ in _unusual_headers(request))
        return [name for name in names if name.lower() not in self._storing.headers]

    def scrub(self, text: str) -> str:
        """Return a URL, header or message as it may be stored. See :func:`credentials.hide`."""
        return credentials.hide(text, [value for value in (*self._passwords, *self._tokens) if value in text])


def has_password_box(response: Response) -> bool:
    return bool(_password_boxes(response))


def _password_boxes(response: Response) -> list[str]:
    return Document(response.url, response.body, _text(response.headers.get(b"Content-Type") or b"")).password_boxes()


def may_be_key(header: tuple[bytes, bytes]) -> bool:
    """Return whether a request header is one that browsers don't send, with a value that looks like a token."""
    name, value = header
    return not _PLAIN_HEADER.fullmatch(name) and credentials.looks_random(_text(value).rpartition(" ")[2], 8)


def _query(request: Request) -> list[tuple[str, str]]:
    return parse_qsl(request.url.partition("?")[2])


def _body(request: Request) -> list[tuple[str, str]]:
    text = request.body.decode(errors="replace")
    parts = [(a or c, b or d) for a, b, c, d in _PART_NAME.findall(text)]  # multipart and XML
    return list(_leaves(_json(request.body))) or parts or parse_qsl(text)


def _unusual_headers(request: Request) -> list[tuple[str, str]]:
    """Return the headers that browsers don't send by themselves, each without a scheme such as "Bearer"."""
    unusual = {name: values for name, values in request.headers.items() if not _PLAIN_HEADER.fullmatch(name)}
    return [(name, value.rpartition(" ")[2]) for name, value in _leaves(unusual)]


def _json(body: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        return json.loads(body) if body.lstrip()[:1] in (b"{", b"[") else None
    return None


def _leaves(value: Any, *, lists: bool = True) -> Iterator[tuple[str, str]]:
    """Yield each text in nested data, with the keys that lead to it."""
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
