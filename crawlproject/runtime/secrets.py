"""Recognises passwords, cookies and tokens in a request, so that they are never stored."""

import re
from typing import Any

from scrapy import Request
from scrapy.http import Response

from crawlproject.formats import urls

_PASSWORD = r"pass(?:word|wd|phrase|code|wort)|(?<![a-z])(?:pass|pwd?)(?![a-z])|secret|api[-_]?key|access[-_]?token"
_NAME = re.compile(
    rf"{_PASSWORD}|auth(?!or(?!i[sz]))|credential|[cx]srf|cookie(?!jar)|session|jwt|bearer|(?<![a-z])(?:pin|otp)(?![a-z])"
    r"|(?<!page)(?<!page_)(?<!next)(?<!next_)(?<!continuation)(?<!continuation_)token",
    re.IGNORECASE,
)
# Fewer names count in a URL, where "token" or "session" usually pages through a list or names a page.
_PARAMETER = re.compile(rf"([?&;][\w.-]{{0,40}}?(?:{_PASSWORD})[\w.-]{{0,40}}=)[^&#\s\"]+", re.IGNORECASE)
_FIELD = re.compile(r"(?:^|&)([^=&]{1,100})=|\"([^\"]{1,100})\"\s*:|name=\"([^\"]{1,100})\"|<([\w:]{1,100})")
_PASSWORD_INPUT = re.compile(rb"type\s*=\s*[\"']?password", re.IGNORECASE)


def scrub(text: str) -> str:
    """Text whose URLs have lost their passwords and keys."""
    text = urls.redact(text) if "@" in text else text
    return _PARAMETER.sub(r"\1...", text) if "?" in text else text


def signs_in(request: Request, form_page: Response | None) -> bool:
    """Whether a request sends a secret as a login does: in its body or its URL.

    A field can have any name, so whatever is posted from a page with a password box counts too,
    as does a body in a start request, which is made anew on each start anyway.
    """
    if not request.body:
        return bool(_PARAMETER.search(request.url))
    if form_page is None or _PASSWORD_INPUT.search(form_page.body):
        return True
    fields = _FIELD.findall(request.body.decode("latin-1"))
    return any(_NAME.search("".join(field)) for field in fields)


def holds_secret(request: Request, form_page: Response | None) -> bool:
    return bool(
        request.cookies
        or (request.body and signs_in(request, form_page))
        or _in([request.url, request.meta, request.cb_kwargs, dict(request.headers)])
    )


def _in(value: Any) -> bool:
    if isinstance(value, bytes):
        value = value.decode("latin-1")
    if isinstance(value, str):
        return scrub(value) != value
    if isinstance(value, dict):
        return any(_in(item) or (_is_text(item) and _is_name(name)) for name, item in value.items())
    return isinstance(value, list | tuple) and any(map(_in, value))


def _is_text(value: Any) -> bool:
    return bool(value) and isinstance(value, str | bytes | list | tuple | dict)


def _is_name(name: Any) -> bool:
    return bool(_NAME.search(name.decode("latin-1") if isinstance(name, bytes) else str(name)))
