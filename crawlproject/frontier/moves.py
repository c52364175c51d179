"""What a seed's redirect adds to the scope: the site that has moved, but not the platform that it has moved onto.

A redirect to another home page, or to the seed's own path on another host, adds what a seed there would add. One to any
other page adds only that page's folder, and one to a login, consent or parking page adds nothing.
"""

import re
from typing import NamedTuple
from urllib.parse import parse_qsl

from crawlproject.formats import urls
from crawlproject.frontier.places import as_folder, folder_of, path_of, place_of

_GATE_WORDS = "log-?(?:in|on)|sign[-_]?(?:in|on)|sso|saml2?|o?auth2?|authorize|adfs|idp|consent"
_GATE_HOST = re.compile(rf"(?:{_GATE_WORDS}|accounts?)\.[^.]+\.")
_GATE_PATH = re.compile(rf"/(?:wp-)?(?:{_GATE_WORDS})(?:\.\w+)?(?:[/;]|$)", re.IGNORECASE)
_REFERRAL = re.compile(r"ref|referr?er|from|source|src|via|redirected_?from", re.IGNORECASE)
_INDEX = r"(?:index|default|home)(?:\.\w+)?"
_INDEX_FILE = re.compile(rf"/{_INDEX}$", re.IGNORECASE)
_LANGUAGE = r"/[a-z]{2}(?:[-_][a-z]{2,4})?"
_HOME_PAGE = re.compile(rf"(?:{_LANGUAGE}){{0,2}}(?:/(?:{_INDEX})?)?", re.IGNORECASE)
_LANGUAGE_FOLDER = re.compile(rf"^{_LANGUAGE}(?=/)", re.IGNORECASE)


class Addition(NamedTuple):
    """A part of the web that joins the scope."""

    url: str
    is_below: bool = False
    """Whether it is only ``url`` and what is below it. If not, it is what a seed at ``url`` would add."""

    def describe(self, form: str) -> str:
        origin = urls.origin(self.url)
        if self.is_below or form == "prefix":
            return f"{place_of(origin, 'host')}{folder_of(self.url)} and below"
        return f"all of {place_of(origin, 'host' if form == 'host' else 'domain')}"


def addition(seed: str, end: str, form: str) -> Addition | None:
    """Return what joins the scope because a seed's redirects ended at ``end``, which is outside it."""
    if _is_gate(seed, end):
        return None
    if form == "prefix":
        return _for_prefix(seed, end)
    path = path_of(end)
    has_same_path = path_of(seed) in (path.removesuffix("/"), path, _LANGUAGE_FOLDER.sub("", path))
    if has_same_path or _HOME_PAGE.fullmatch(path) or _name(seed) == _name(end):
        return Addition(end)
    return _below(end)


def _for_prefix(seed: str, end: str) -> Addition | None:
    meant, folder = folder_of(as_folder(seed)), folder_of(end)
    is_same_site = _name(seed) == _name(end)
    if path_of(seed) == path_of(end):
        return Addition(end)
    if is_same_site and folder_of(as_folder(end)).startswith(meant):
        return Addition(urls.origin(end) + meant)
    if folder != "/" and folder == folder_of(seed):  # as from one page of a wiki to another
        return Addition(end)
    below = _below(end)
    if is_same_site and meant.startswith(path_of(below.url)):  # a folder that is gone leads to one above it
        return None
    return below


def _below(end: str) -> Addition:
    """Return the narrowest folder that a page stands for. At a host's root, "/profile.php" stands only for itself."""
    origin, path = urls.origin(end), path_of(end)
    if _INDEX_FILE.search(path):
        return Addition(origin + folder_of(end), is_below=True)
    folder = folder_of(as_folder(end))
    if folder == "/" and path != "/":
        folder = f"{path}/"
    return Addition(origin + folder, is_below=True)


def _is_gate(seed: str, end: str) -> bool:
    """Return whether a page stands in for a seed: it asks for a login or for consent, or offers the domain for sale."""
    host, new_host = urls.hostname(seed), urls.hostname(end)
    if _name(seed) != _name(end) and _GATE_HOST.match(new_host):
        return True
    if _GATE_PATH.search(path_of(end)) and not _GATE_PATH.search(path_of(seed)):
        return True
    if _name(seed) == _name(end):
        return False
    # Such pages are told where to return to, or which domain was asked for.
    names_seed = re.compile(rf"(?:https?://)?(?:www\.)?{re.escape(host.removeprefix('www.'))}(?:[:/?]|$)").match
    query = parse_qsl(end.partition("#")[0].partition("?")[2])
    return any(names_seed(value) and not _REFERRAL.fullmatch(name) for name, value in query)


def _name(url: str) -> str:
    """Return a URL's host, without "www."."""
    return place_of(urls.origin(url), "host").removeprefix("www.")
