"""Checks a build whose pages refer to the live site, where its new pages and files are not yet."""

from typing import Any

from crawlproject.formats import html, url_map, urls
from crawlproject.formats.url_map import UrlMap
from crawlproject.frontier.index import UNKNOWN
from crawlproject.frontier.intake import Intake
from crawlproject.model import Links, Via
from crawlproject.steps import Fetch

MAX_FOLDERS = 100


class Builds:
    """Queues the build's counterparts of live addresses. A page's stored links stay as they are written.

    An address that the user has mapped always has its counterpart queued, and the scope skips the address itself.
    One on the site that the pages name as their own is asked for, and its counterpart only if that fails.
    """

    def __init__(self, given: UrlMap, intake: Intake, notes: dict[str, Any]) -> None:
        self._given = given
        self._intake = intake
        self._notes = notes
        self._learned = UrlMap(notes.get("live_folders", ()))
        notes["check_map"] = [f"{live}={build}" for live, build in given.pairs]

    def in_build(self, url: str) -> str:
        """Return the address to ask for in place of a URL. That is the URL itself unless the user has mapped it."""
        return self._given.get(url) or url

    def learn(self, page: str, found: html.References) -> None:
        """Note the live site that a page names as its own, if that is another."""
        home = f"{urls.origin(page)}/"
        for address in found.own_addresses:
            if self._is_unknown_site(address, page):
                if pair := _shared_folders(address, page):
                    self._notes.setdefault("suggested_map", "=".join(pair))
                self._add(pair or (f"{urls.origin(address)}/", home))
        if found.own_addresses:
            return
        for feed in found.feeds:  # its site may only be a service for feeds, so no map is suggested
            if self._is_unknown_site(feed, page):
                address = feed.partition("?")[0]
                self._add((address, home + address.split("/", 3)[3]))

    def _is_unknown_site(self, address: str, page: str) -> bool:
        named, own = (url_map.site_of(url).removeprefix("www.") for url in (address, page))
        return named != own and self._given.get(address) is None

    def _add(self, pair: tuple[str, str]) -> None:
        if pair not in self._learned.pairs and len(self._learned.pairs) < MAX_FOLDERS:
            self._learned = UrlMap([*self._learned.pairs, pair])
            self._notes["live_folders"] = self._learned.pairs

    def queue_counterparts(self, fetch: Fetch) -> None:
        """Queue the build's addresses that a visit calls for."""
        lease, visit = fetch.lease, fetch.visit
        if self._given:
            for links in visit.links:
                if links.via != Via.MALFORMED and (mapped := list(filter(None, map(self._given.get, links.urls)))):
                    self._intake.add_links(lease.id, Links(links.via, mapped))
        if not 200 <= (visit.status or 0) < 300:
            for url in self._learned.all(lease.url):
                if all(self._intake.index.get(urls.key(one)) == UNKNOWN for one in url_map.spellings(url)):
                    self._intake.add_links(lease.id, Links(Via.LINK, [url]))


def _shared_folders(live: str, page: str) -> tuple[str, str] | None:
    """Return the folders below which two addresses of one page are the same, or ``None`` if they have nothing alike."""
    ours, theirs = (url_map.stem(url).split("/") for url in (page, live))
    is_alike = len(ours) == 3 and (len(theirs) == 3 or live.endswith("/"))  # a home page, which has no name to compare
    while len(ours) > 3 and len(theirs) > 3 and ours[-1] == theirs[-1]:
        del ours[-1], theirs[-1]
        is_alike = True
    return ("/".join([*theirs, ""]), "/".join([*ours, ""])) if is_alike else None
