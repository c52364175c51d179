"""Recognises a trail: a list of the pages that our own session has seen, such as "Trace" or "Recently viewed".

A trail differs between two crawls but not between two immediate fetches, so it would pass for an edit of every page.
It is known by its behaviour. Page after page, it gains a page that we have just asked for and still has the one that it
gained before, and it never holds a page that we have not asked for.
"""

import logging
from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote

from crawlproject.formats import urls
from crawlproject.formats.document import Document
from crawlproject.formats.html import LinkList, Place
from crawlproject.steps import Fetch

logger = logging.getLogger(__name__)

STEPS = 3
"""A list is a trail once it has gained a page so many times in a row."""
RECENT = 32
"""So many requests count as just made. Their answers may come in any order."""
MAX_STUDIED = 200
"""Of a site's pages in one process. A trail shows within the first few."""
MAX_SITES = 1_000
MAX_PER_SITE = 4


@dataclass
class _Suspect:
    targets: frozenset[str]
    gained: frozenset[str]
    headings: frozenset[int]
    steps: int = 0


@dataclass
class _Session:
    """What this process has asked of one site, since that began to use cookies."""

    keys: set[int] = field(default_factory=set)
    recent: deque[tuple[str, frozenset[str]]] = field(default_factory=lambda: deque(maxlen=RECENT))
    """Paths with their parameters."""
    studied: int = 0
    suspects: dict[Place, _Suspect] = field(default_factory=dict)

    def add(self, url: str) -> None:
        self.keys.add(urls.key(url))
        if (parts := _parts(url)) not in self.recent:
            self.recent.append(parts)

    def just_asked(self, links: Iterable[str]) -> set[str]:
        """Return the links that were just followed, perhaps with more parameters: a trail spells its own links."""
        by_path = defaultdict(list)
        for path, parameters in self.recent:
            by_path[path].append(parameters)
        found = set()
        for link in links:
            path, parameters = _parts(link)
            if any(parameters <= asked for asked in by_path.get(path, ())):
                found.add(link)
        return found

    def add_spellings(self, links: Iterable[str]) -> None:
        self.keys.update(map(urls.key, self.just_asked(links)))

    def has_seen(self, targets: frozenset[str]) -> bool:
        return self.keys.issuperset(map(urls.key, targets))


class Trails:
    def __init__(self, notes: dict[str, Any]) -> None:
        """The trails are kept in the folder's ``notes``, since a refresh must know them from its first page on."""
        self._notes = notes
        self._known: dict[str, dict[Place, list[int]]] = {
            origin: {Place(*place): headings for place, headings in trails}
            for origin, trails in notes.get("trails", {}).items()
        }
        self._sessions = {origin: _Session() for origin in self._known}

    def note_request(self, origin: str, url: str) -> None:
        if session := self._sessions.get(origin):
            session.add(url)

    def study(self, fetch: Fetch, document: Document) -> None:
        """Look for a trail in a response, if its site uses cookies."""
        origin = fetch.lease.site.origin
        if origin not in self._sessions:
            if not fetch.has_cookies and b"Set-Cookie" not in document.headers:
                return
            self._sessions[origin] = _Session()
        session = self._sessions[origin]
        session.add(fetch.lease.url)
        if not (fetch.has_cookies and fetch.visit.page_state and 200 <= document.status < 300 and document.is_html):
            return
        if session.studied < MAX_STUDIED:
            session.studied += 1
            for found in document.lists_around(session.just_asked([*document.page.links, *document.page.nofollow])):
                self._follow(origin, session, found)
        for place in self._known.get(origin, ()):
            session.add_spellings(document.targets_at(place))

    def to_leave_out(self, fetch: Fetch) -> dict[Place, list[int]]:
        """Return the trails of a response's site, except where this page has a link that we have not followed."""
        known, document = self._known.get(fetch.lease.site.origin), fetch.document
        if not (known and document and document.is_html):
            return {}
        session = self._sessions[fetch.lease.site.origin]
        return {place: usual for place, usual in known.items() if session.has_seen(document.targets_at(place))}

    def _follow(self, origin: str, session: _Session, found: LinkList) -> None:
        before = session.suspects.pop(found.place, None)
        session.add_spellings(found.targets)
        if found.place in self._known.get(origin, ()) or not session.has_seen(found.targets):
            return
        suspect = _Suspect(found.targets, found.targets, found.headings)
        if before and found.targets <= before.targets:
            suspect = before
        elif before:
            suspect.gained = found.targets - before.targets
            if before.gained & found.targets and session.just_asked(suspect.gained):
                suspect.steps, suspect.headings = before.steps + 1, before.headings & found.headings
        session.suspects[found.place] = suspect
        if suspect.steps == STEPS:
            self._keep(origin, found.place, sorted(suspect.headings))

    def _keep(self, origin: str, place: Place, headings: list[int]) -> None:
        if origin not in self._known and len(self._known) >= MAX_SITES:
            return
        trails = [*self._known.get(origin, {}).items(), (place, headings)][-MAX_PER_SITE:]
        self._known[origin] = dict(trails)
        self._notes.setdefault("trails", {})[origin] = trails
        logger.info("%s lists the pages that this crawl has just seen. Changes in that list will not count.", origin)


def _parts(url: str) -> tuple[str, frozenset[str]]:
    path, _, query = url.partition("?")
    return unquote(path), frozenset(filter(None, unquote(query).split("&")))
