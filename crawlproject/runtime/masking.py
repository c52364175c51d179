"""Replaces a session's secrets in what its site sends back, so that they are never stored or logged."""

import html
import json
import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from urllib.parse import quote, quote_plus, unquote

from crawlproject.formats import warc

MASK = b"redacted"
MAX_TOKEN_SPELLINGS = 128

# A token against request forgery, in a link, a hidden field, a <meta> or a script's data.
_NAMED_TOKEN = re.compile(
    rb"""(?i)((?:[cx]srf[\w-]{0,20}|sectok|sesskey|wpnonce"""
    rb"""|(?:authenticity|edit|logout|watch|patrol|login|verification|["'])_token|(?:edit|logout|watch|patrol|login)token)"""
    rb"""(?:=|%3D|\\?["']?\s{0,3}[:=]\s{0,3}\\?["']|["'][^<>]{0,80}?\s(?:value|content)=["']))"""
    rb"""(?=[A-Za-z_+/=-]{0,64}\d)[\w+/=%-]{10,512}"""
)

# What comes between a name and its value: in a query, in JSON, and in a form's field.
_ASSIGNED = rb"""(?:=|%3D|\\?["']\s{0,3}:\s{0,3}\\?["']|["'][^<>]{0,80}?\svalue=["'])"""
_CREDENTIAL_NAME = rb"pass(?:word|wd|phrase|code)?|pwd?|secret|(?:api[-_]?)?key|token"


class Masks:
    """The secret values of one session, each in the spellings that a page may echo it in."""

    def __init__(self) -> None:
        self._credentials: dict[bytes, None] = {}
        self._tokens: dict[bytes, None] = {}  # kept apart, since they come without end
        self._labelled: dict[re.Pattern[bytes], bytes] = {}

    def add_credentials(self, values: Iterable[str]) -> None:
        self._credentials |= dict.fromkeys(spelling for value in values for spelling in _spellings(value))

    def add_password(self, name: str, value: str) -> None:
        """Add a field's or header's secret. One that ordinary text may hold is masked only after a name for it.

        To mask "secret" everywhere would spoil the text, and would give the password away by the gaps.
        """
        self.add_credentials([value])
        if value and _may_be_text(value):
            raw = value.encode(errors="replace")
            names = _CREDENTIAL_NAME + b"|" + re.escape(quote_plus(name).encode())
            label = rb"(?<![a-z])(?:(?:%b)\]?%b|bearer )" % (names, _ASSIGNED)
            for spelling in {raw, quote_plus(raw).encode()}:
                self._labelled[re.compile(rb"((?i:%b))%b(?![\w%%+-])" % (label, re.escape(spelling)))] = spelling

    def add_tokens(self, values: Iterable[str]) -> None:
        for spelling in (spelling for value in values for spelling in _spellings(value)):
            self._tokens.pop(spelling, None)
            self._tokens[spelling] = None
        while len(self._tokens) > MAX_TOKEN_SPELLINGS:
            del self._tokens[next(iter(self._tokens))]

    def apply(self, data: bytes, *, tokens: bool = True) -> bytes:
        """Return *data* with a fixed word for each secret, so that a new session does not change a page."""
        values = [*self._credentials, *self._tokens] if tokens else self._credentials
        for value in sorted((value for value in values if value in data), key=len, reverse=True):
            data = data.replace(value, MASK)
        for pattern, value in self._labelled.items():
            if value in data:
                data = pattern.sub(rb"\1" + MASK, data)
        return _NAMED_TOKEN.sub(rb"\1" + MASK, data) if tokens else data

    def apply_to_text(self, text: str) -> str:
        return self.apply(text.encode(errors="backslashreplace")).decode()

    def apply_to_exchange(self, exchange: warc.Exchange, *, tokens: bool = True) -> warc.Exchange:
        """Return a response without secrets. A body that held one is no longer compressed."""
        headers, body = exchange.headers, exchange.body
        with suppress(ValueError):  # a body that cannot be decompressed shows nothing
            content = warc.content(exchange)
            if (masked := self.apply(content, tokens=tokens)) != content:
                headers = [pair for pair in headers if pair[0].lower() not in (b"content-encoding", b"content-length")]
                headers, body = [*headers, (b"Content-Length", b"%d" % len(masked))], masked
        return replace(
            exchange, headers=[(name, self.apply(value, tokens=tokens)) for name, value in headers], body=body
        )


class LogFilter(logging.Filter):
    """Masks the sessions' secrets in every line of the log, and in its traceback."""

    def __init__(self, masks: Sequence[Masks]) -> None:
        super().__init__()
        self._masks = masks

    def install(self) -> None:
        for handler in logging.root.handlers:
            handler.addFilter(self)

    def remove(self) -> None:
        for handler in logging.root.handlers:
            handler.removeFilter(self)

    def filter(self, record: logging.LogRecord) -> bool:
        try:
            message = record.getMessage()
        except Exception:  # a faulty logging call, which the handler reports; from a filter it would reach the caller
            return True
        if (masked := self._masked(message)) != message:
            record.msg, record.args = masked, None
        if record.exc_info:  # a formatter takes this text in place of making its own
            record.exc_text = self._masked(record.exc_text or logging.Formatter().formatException(record.exc_info))
        return True

    def _masked(self, text: str) -> str:
        for masks in self._masks:
            text = masks.apply_to_text(text)
        return text


def _may_be_text(value: str) -> bool:
    """Return whether ordinary text may hold a value by chance, as it may a short number or a word."""
    return len(value) < 6 or (len(value) < 12 and (value.isalpha() or value.isdigit()))


def _spellings(value: str) -> set[bytes]:
    if _may_be_text(value):
        return set()
    raw, in_json = value.encode(errors="replace"), json.dumps(value)[1:-1]
    in_html = html.escape(value), html.escape(value, quote=False), html.escape(value).replace("&#x27;", "&#039;")
    texts = value, unquote(value), quote(raw, safe=""), quote_plus(raw), in_json, in_json.replace("/", "\\/"), *in_html
    return {text.encode(errors="replace") for text in texts}
