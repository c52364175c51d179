"""Lists broken, unverified and redirected links, each with all the pages that hold it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from urllib.parse import unquote

import numpy as np

from crawlproject.formats import html, url_map, urls
from crawlproject.formats.ignores import IgnoreList
from crawlproject.frontier.index import UNKNOWN, KeyIndex
from crawlproject.linkcheck.folders import is_check
from crawlproject.model import NO_PARENT, Flag, Kind, Reason, State, Via
from crawlproject.results.link_status import (
    BROKEN,
    MAY_BE_MISSING,
    NOT_LIVE,
    REASONS_WITH_STATUS,
    REDIRECTED,
    UNVERIFIED,
    LinkStatus,
    link_status,
    missing_status,
)
from crawlproject.storage.sqlite import SqliteStore, unpack_links

VERDICTS = (BROKEN, UNVERIFIED, REDIRECTED)
IGNORED = "ignored"

_WAITING = (State.QUEUED, State.LEASED, State.DEFERRED, State.ELSEWHERE)
_MISSING_ASSETS = {
    Reason.NOT_AN_ASSET: "an HTML page, not the file that is needed",
    Reason.TOO_DEEP: "too deep in a chain of imports",
}


@dataclass(frozen=True)
class LinkSource:
    """A page, style sheet or sitemap that holds a link."""

    url: str
    text: str
    """The link's text, an image's alt text, or the tag, as in ``<script>``."""
    link: str
    """The address to look for there. It is not the row's own if it redirects."""


@dataclass(frozen=True)
class BrokenLink:
    url: str
    """With a fragment, if that is what is missing."""
    verdict: str
    """``broken``, ``unverified``, ``redirected``, or ``ignored`` for a broken one on the ignore list."""
    reason: str
    status: int | None
    sources: tuple[LinkSource, ...]
    """Empty for a seed that nothing links to."""


def broken(store: SqliteStore, verdicts: Collection[str] = (BROKEN,), ignore: Iterable[str] = ()) -> list[BrokenLink]:
    """Return the links with these values of ``verdict``: broken ones first, then those with the most sources.

    ``ignore`` adds to the ignore list that the check was run with.
    """
    ignored = IgnoreList([*store.notes().get("ignored_links", ()), *ignore])
    rows = []
    for (url, found), sources in _LinkFinder(store, {BROKEN, *verdicts}).rows.items():
        kept = () if url in ignored else tuple(one for one in sources.values() if one.link not in ignored)
        if url not in ignored and (kept or not sources):
            rows.append(BrokenLink(url, *found, kept))
        elif found.verdict == BROKEN:
            rows.append(BrokenLink(url, IGNORED, found.reason, found.status, tuple(sources.values())))
    order = (*VERDICTS, IGNORED).index
    wanted = (row for row in rows if row.verdict in verdicts)
    return sorted(wanted, key=lambda row: (order(row.verdict), -len(row.sources), row.url))


def others(counts: Mapping[str, int], shown: Collection[str]) -> str:
    """Describe the counts that are not shown, as in "2 unverified, 5 redirected"."""
    rest = (verdict for verdict in (*VERDICTS, IGNORED) if verdict not in shown and counts.get(verdict))
    return ", ".join(f"{counts[verdict]:,} {verdict}" for verdict in rest)


def none_broken(rows: Iterable[BrokenLink], words: str) -> str:
    """Return the words for no broken links, with a reservation if some may lead to missing pages."""
    count = sum(row.reason.startswith(MAY_BE_MISSING) for row in rows)
    return f"{words} for certain, but {count:,} may lead to a missing page" if count else words


class _LinkFinder:
    """Finds each URL's link status, then passes once over all links to collect those with a wanted status."""

    def __init__(self, store: SqliteStore, wanted: Collection[str]) -> None:
        self._store = store
        self._wanted = wanted
        saved = store.load()
        self._table = saved.table()
        self._troubles = [site["trouble"] for site in saved.sites]
        self._url = lru_cache(65_536)(store.url)
        query = "SELECT source, targets FROM links WHERE current AND via = :via AND length(targets)"
        self._next = {hop: int.from_bytes(ids[:4], "little") for hop, ids in store.select(query, via=int(Via.REDIRECT))}
        self._http_statuses: dict[int, int | None] = {}
        self._bad_redirects: set[int] = set()
        notes = store.notes()
        self._live_folders = url_map.UrlMap(notes.get("live_folders", ()))
        self._link_statuses = self._classify()
        self._mapped = self._map(url_map.parse(notes.get("check_map", ())))
        self._error_pages: set[int] = set()
        """Such as /404.html. Only a redirect to one is a fault."""
        self._judge_missing()
        self.rows: dict[tuple[str, LinkStatus], dict[str, LinkSource]] = {}
        self._add_links()
        self._add_fragments()

    @cached_property
    def _index(self) -> KeyIndex:
        return KeyIndex(self._table)

    def _id(self, url: str) -> int:
        return self._index.get(urls.key(url))

    def _classify(self) -> dict[int, LinkStatus]:
        table, found = self._table, dict[int, LinkStatus | None]()
        for url_id in np.flatnonzero(np.isin(table.reason[: table.size], REASONS_WITH_STATUS)).tolist():
            found[url_id] = link_status(Reason(table.reason.item(url_id)))
        if UNVERIFIED in self._wanted:
            waiting = np.isin(table.state[: table.size], _WAITING) & ~table.flagged(Flag.VISITED)
            for url_id in np.flatnonzero(waiting).tolist():
                trouble = self._troubles[table.site.item(url_id)]
                found[url_id] = LinkStatus(UNVERIFIED, f"not reached: {trouble}" if trouble else "not reached")
        for url_id, reason, status, fault, detail in self._store.select(
            """SELECT url, reason, status, fault, detail FROM visits
            WHERE id IN (SELECT max(id) FROM visits GROUP BY url) AND (reason OR status >= 300)"""
        ):
            is_check_only = table.kind.item(url_id) == Kind.CHECK_ONLY
            found[url_id] = link_status(Reason(reason), status, fault, detail, is_check_only=is_check_only)
            self._http_statuses[url_id] = status
            if reason == Reason.BAD_REDIRECT:
                self._bad_redirects.add(url_id)
        if not is_check(self._store):  # these work as links, but a replay lacks them
            is_asset = table.kind[: table.size] == Kind.ASSET
            for cause, text in _MISSING_ASSETS.items():
                missing = np.flatnonzero(is_asset & (table.reason[: table.size] == cause)).tolist()
                found |= dict.fromkeys(missing, LinkStatus(UNVERIFIED, text))
        return {url_id: status for url_id, status in found.items() if status and not table.is_guess(url_id)}

    def _map(self, given: url_map.UrlMap) -> dict[int, int]:
        """Return the build's URL for each live one that it was asked in place of. The others become unverified."""
        if not given:
            return {}
        table, mapped = self._table, {}
        for url_id in np.flatnonzero(table.reason[: table.size] == Reason.OUT_OF_SCOPE).tolist():
            if (url := given.get(self._url(url_id))) is None:
                continue
            target = self._id(url)
            if target == UNKNOWN or table.reason.item(target) == Reason.OUT_OF_SCOPE:
                self._link_statuses[url_id] = LinkStatus(UNVERIFIED, f"mapped to {url}, which the check did not cover")
            else:
                mapped[url_id] = target
        return mapped

    def _judge_missing(self) -> None:
        """Give a status to the pages that the site calls missing, unless they have failed anyway or are left out."""
        fragments, signs = self._store.fragments, defaultdict[int, set[str]](set)
        for page in list(fragments.pages()):
            for address, sign in fragments.missing(page).items():
                if (target := self._id(address)) != UNKNOWN:
                    signs[target].add(sign)
        for url_id in [url_id for url_id in signs if url_id in self._next]:
            # A mark may be older than the page that it now leads to, so that page must agree.
            del signs[url_id]
            if html.Sign.SAYS_SO in signs.get(end := self._chain(url_id)[-1], ()):
                signs[end].add(html.Sign.HINTED)
        for url_id, given in signs.items():
            known = self._link_statuses.get(url_id)
            is_left_out = not known and not self._table.has(url_id, Flag.VISITED)
            if is_left_out or url_id in self._next:
                continue
            found = missing_status(given, self._status_of(url_id))
            if found is None or (known and (known.verdict, found.verdict) != (UNVERIFIED, BROKEN)):
                continue
            if given.isdisjoint((html.Sign.MARKED, html.Sign.HINTED)) and html.is_about_errors(self._url(url_id)):
                self._error_pages.add(url_id)
            else:
                self._link_statuses[url_id] = found

    def _status_of(self, url_id: int) -> int | None:
        query = "SELECT status FROM visits WHERE url = :url ORDER BY id DESC LIMIT 1"
        return next((status for (status,) in self._store.select(query, url=url_id)), None)

    def _chain(self, url_id: int) -> list[int]:
        """Return the URL and those that it redirects through. In a loop, the last one redirects too."""
        chain = [url_id]
        while (url_id := self._next.get(url_id, url_id)) not in chain:
            chain.append(url_id)
        return chain

    def _row(self, url_id: int) -> tuple[str, LinkStatus] | None:
        """Return the URL and status under which a link to this URL is listed, or ``None`` if it works."""
        asked = self._mapped.get(url_id, url_id)
        if (row := self._asked_row(asked)) is None:
            return None
        (url, found), written = row, self._url(url_id)
        if asked != url_id and url == self._url(asked):
            return written, found._replace(reason=f"{found.reason} (asked as {url})")
        if found.verdict != BROKEN:
            return row
        for live in map(self._url, self._chain(url_id)):
            if built := self._working_in_build(live):
                reason = f"{NOT_LIVE}: {found.reason}, but the build has it as {built}"
                return live, LinkStatus(UNVERIFIED, reason, found.status)
        return row

    def _working_in_build(self, url: str) -> str | None:
        """Return the address at which the build has a URL of the live site that its pages name, if it has."""
        for built in (one for mapped in self._live_folders.all(url) for one in url_map.spellings(mapped)):
            if (url_id := self._id(built)) != UNKNOWN:
                end = self._chain(url_id)[-1]
                if end not in self._link_statuses and 200 <= (self._status_of(end) or 0) < 300:
                    return built
        return None

    def _asked_row(self, url_id: int) -> tuple[str, LinkStatus] | None:
        *hops, end = self._chain(url_id)
        found = self._link_statuses.get(end)
        if end in self._error_pages and not html.is_about_errors(self._url(url_id)):
            reason = f'it redirects to the "not found" page {self._url(end)}'
            return self._url(url_id), LinkStatus(BROKEN, reason, self._http_statuses.get(url_id))
        if found and end not in self._bad_redirects:
            return self._url(end), found
        if not found and end in self._next:
            found = LinkStatus(BROKEN, "redirect loop", self._http_statuses.get(end))
        elif not found and hops:
            steps = ", then ".join(map(self._describe_hop, hops))
            found = LinkStatus(REDIRECTED, f"HTTP {steps}", self._http_statuses.get(url_id))
        # Where a loop closes depends on the crawl's order, so it is listed under the linked address.
        return (self._url(url_id), found) if found else None

    def _describe_hop(self, hop: int) -> str:
        status = self._http_statuses.get(hop)
        how = " with a refresh" if status and status < 300 else ""
        return f"{status}{how} to {self._url(self._next[hop])}"

    def _add_links(self) -> None:
        table = self._table
        found = ((url_id, self._row(url_id)) for url_id in {*self._link_statuses, *self._next, *self._mapped})
        rows = {url_id: row for url_id, row in found if row and row[1].verdict in self._wanted}
        if not rows:
            return
        is_wanted = np.zeros(table.size, bool)
        is_wanted[list(rows)] = True
        for seed in np.flatnonzero(is_wanted & table.flagged(Flag.SEED)).tolist():
            if table.parent.item(seed) == NO_PARENT:
                self.rows[rows[seed]] = {}
        query = f"""SELECT source, via, targets, anchors FROM links
            WHERE current AND via NOT IN ({Via.REDIRECT}, {Via.GUESSED}) ORDER BY source, via"""
        for source, via, targets, anchors in self._store.select(query):
            ids = np.frombuffer(targets, "<i4")
            if places := is_wanted[ids].nonzero()[0].tolist():
                texts, page = unpack_links(via, targets, anchors).anchors, self._source(source, via)
                for place in places:
                    link = LinkSource(page, texts[place] if texts else "", self._url(ids.item(place)))
                    self._add(rows[ids.item(place)], link)

    def _source(self, url_id: int, via: int) -> str:
        """Return the URL that holds a link. Sitemaps named by robots.txt are stored with the site's first page."""
        table, url = self._table, self._url(url_id)
        is_index = table.kind.item(url_id) == Kind.SITEMAP or table.has(url_id, Flag.LISTING)
        return f"{urls.origin(url)}/robots.txt" if via == Via.SITEMAP and not is_index else url

    def _add(self, row: tuple[str, LinkStatus], source: LinkSource) -> None:
        self.rows.setdefault(row, {}).setdefault(f"{source.url} {source.link}", source)

    def _add_fragments(self) -> None:
        fragments = self._store.fragments
        if not (pages := list(fragments.pages())):
            return
        names_of = lru_cache(4096)(fragments.names)
        for page in pages:
            if page in self._next:
                continue
            for address, uses in fragments.uses(page).items():
                if (target := self._id(address)) == UNKNOWN:
                    continue
                *hops, end = self._chain(self._mapped.get(target, target))
                shown = self._url(end if hops else target)
                if end in self._link_statuses or (names := names_of(end)) is None:
                    continue
                # A Location's own fragment takes the place of the link's.
                forced = [name for hop in hops for named in fragments.uses(hop).values() for name in named]
                for written, text in uses.items():
                    fragment = forced[-1] if forced else written
                    if fragment and fragment not in names and (name := unquote(fragment)) not in names:
                        row = f"{shown}#{name}", LinkStatus(BROKEN, "missing fragment: no such id or name")
                        self._add(row, LinkSource(self._url(page), text, f"{address}#{written}"))
