"""Reads each site's ``login``, ``cookies`` and ``headers``. An error never shows a value."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

from crawlproject.formats import cookie_files, urls
from crawlproject.formats.textfiles import FileError
from crawlproject.frontier.sites import SiteSettings
from crawlproject.model import CrawlError
from crawlproject.options.environment import expand, values_in
from crawlproject.options.values import HEADER_NAME, nearest

_EXAMPLE = '{url = "https://example.org/login", fields = {user = "reader", password = "${PASSWORD}"}}'
_LOGIN_KEYS = ("url", "fields", "action")


@dataclass(frozen=True, kw_only=True)
class FormLogin:
    url: str
    fields: Mapping[str, str] = field(repr=False)
    action: str | None = None
    """An address at another site that the user allows the form to be sent to."""


@dataclass(frozen=True, kw_only=True)
class LoginSettings:
    """How to log in to one site, with the environment's values filled in."""

    site: SiteSettings
    form: FormLogin | None
    cookie_file: Path | None
    headers: Mapping[str, str] = field(repr=False)
    from_environment: list[str] = field(repr=False)
    """The values that the environment has put into the headers."""


def read_logins(sites: Iterable[SiteSettings]) -> list[LoginSettings]:
    """Return the logins of the sites that have one. Raise :class:`CrawlError` for the first mistake."""
    return [_read(site) for site in sites if site.login is not None or site.cookies is not None or site.headers]


def _read(site: SiteSettings) -> LoginSettings:
    label = f"CRAWL_SITES, site {site.name}:"
    headers = _headers(f"{label} headers", site.headers or {})
    return LoginSettings(
        site=site,
        form=None if site.login is None else _form(f"{label} login", site.login),
        cookie_file=None if site.cookies is None else _cookie_file(f"{label} cookies", site.cookies),
        headers=headers,
        from_environment=[value for text in dict(site.headers or {}).values() for value in values_in(str(text))],
    )


def _form(name: str, value: Any) -> FormLogin:
    if not isinstance(value, Mapping):
        raise CrawlError(f"{name} must be a table, as in {_EXAMPLE}.")
    for key in value:
        if key not in _LOGIN_KEYS:
            raise CrawlError(f"{name}: {key!r} is not a known key. Did you mean {nearest(str(key), _LOGIN_KEYS)!r}?")
    for key in ("url", "fields"):
        if not value.get(key):
            raise CrawlError(f"{name} has no {key}. Write it like {_EXAMPLE}.")
    return FormLogin(
        url=_url(f"{name}.url", value["url"]),
        fields=_texts(f"{name}.fields", value["fields"]),
        action=_url(f"{name}.action", value["action"]) if value.get("action") else None,
    )


def _url(name: str, value: Any) -> str:
    url = urls.resolve(expand(value, name)) if isinstance(value, str) else None
    if url is None or not url.startswith(("http://", "https://")):
        raise CrawlError(f"{name} must be a whole address, such as https://example.org/login.")
    return urls.as_sent(url)


def _texts(name: str, value: Any) -> dict[str, str]:
    if not isinstance(value, Mapping):
        raise CrawlError(f"{name} must be a table of names and values.")
    for key, text in value.items():
        if isinstance(text, bool) or not isinstance(text, str | int):
            raise CrawlError(f"{name}.{key} must be text. Put it in quotes, and also a name that has a dot in it.")
    return {str(key): expand(str(text), f"{name}.{key}") for key, text in value.items()}


def _headers(name: str, value: Any) -> dict[str, str]:
    headers = {key: text.strip() for key, text in _texts(name, value).items()}
    for key, text in headers.items():
        if not HEADER_NAME.fullmatch(key):
            raise CrawlError(f"{name} has a key that is no header's name, such as Authorization.")
        if not text.isprintable():
            raise CrawlError(f"{name}.{key} holds a line break or another control character.")
    return headers


def _cookie_file(name: str, value: Any) -> Path:
    if not isinstance(value, str | PathLike) or re.match(r"[\w.-]+=", str(value)):
        raise CrawlError(f'{name} must be the path of a cookies.txt. For values, use headers = {{Cookie = "..."}}.')
    path = Path(expand(str(value), name)).expanduser()
    try:
        cookie_files.read(path)
    except FileError as error:
        raise CrawlError(f"{name}: {error}") from None
    return path
