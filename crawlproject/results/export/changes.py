"""Which pages an index needs to catch up, by the crawl's history."""

from collections.abc import Iterator
from heapq import merge
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from crawlproject.model import Change, Flag, Kind
from crawlproject.results import pages
from crawlproject.results.export.marks import Later
from crawlproject.results.export.selection import Selection
from crawlproject.results.pages import DeniedPages, Latest
from crawlproject.results.source import Source
from crawlproject.storage import archive
from crawlproject.storage.visits import ENDS_PAGE, SHOWS_PAGE


class Changed(NamedTuple):
    page: Latest
    """As it is now. If it has an ``absence``, it is to be removed."""
    was_in: bool
    """Whether it was in the export at the start of the period."""


def since(source: Source, later: Later, selection: Selection, *, reads_archive: bool) -> Iterator[Changed]:
    """Yield the pages that changed, even if they changed back: the user's index may hold any state in between."""
    kinds, flags, originals = pages.columns(source, "kind", "flags", "original")
    denied = DeniedPages(source)
    history = f"""SELECT {later.condition}, id, {pages.FACTS}
        FROM visits WHERE url = :url AND ({SHOWS_PAGE} OR {ENDS_PAGE}) ORDER BY id"""
    for url_id, has_changed in _candidates(source, later, denied, reads_archive=reads_archive):
        if kinds.item(url_id) != Kind.PAGE or flags.item(url_id) & Flag.LISTING:
            continue
        url = source.store.url(url_id)
        rows = source.store.select(history, url=url_id, since=later.value)
        visits = ((is_recent, pages.latest((url_id, url, *facts), originals)) for is_recent, *facts in rows)
        page, was_in, has_been_in, has_been_out = None, False, False, False
        for is_recent, state in _with_denials(visits, denied, later):
            page = selection.without_noindex(state)
            if is_recent:
                has_been_in |= not page.absence
                has_been_out |= bool(page.absence)
            else:
                was_in = not page.absence
            # A lost visit may have found it without its noindex.
            has_been_in |= later.is_rewritten and 200 <= (state.status or 0) < 300
        if page is None:
            continue
        is_due = (was_in or has_been_in) if page.absence else (has_changed or has_been_out or not was_in)
        if is_due:
            yield Changed(page, was_in)


def _with_denials(
    visits: Iterator[tuple[bool, Latest]], denied: DeniedPages, later: Later
) -> Iterator[tuple[bool, Latest]]:
    """Put the denials that ended a page between its visits. Each state comes with whether it is in the period."""
    visit = next(visits, None)
    while visit is not None:
        yield visit
        page, visit = visit[1], next(visits, None)
        denial = denied.first_after(page)
        if denial and (visit is None or (denial.run, denial.time) < (visit[1].run, visit[1].time)):
            is_recent = (denial.pattern, denial.time) in later.denials
            yield is_recent, page._replace(absence=pages.DENIED)


def _candidates(
    source: Source, later: Later, denied: DeniedPages, *, reads_archive: bool
) -> Iterator[tuple[int, bool]]:
    """Yield in order the URLs that may need a row, each with whether its content has changed."""
    # A request that is never repeated, such as a POST, is not compared with anything.
    is_change = f"(change BETWEEN 1 AND 3 OR change = {Change.NONE} AND {SHOWS_PAGE})"
    changed = _urls(source, later, is_change)
    repaired = _repaired(source, later) if reads_archive else ()
    streams = [((url_id, True) for url_id in merge(changed, repaired))]
    if denied.denials:
        visited = _urls(source, later._replace(condition="1") if later.denials else later, SHOWS_PAGE)
        streams.append((url_id, False) for url_id in visited if denied.matching(url_id, source.store.url(url_id)))
    for url_id, found in groupby(merge(*streams), itemgetter(0)):
        yield url_id, any(has_changed for _, has_changed in found)


def _urls(source: Source, later: Later, condition: str) -> Iterator[int]:
    query = f"SELECT url FROM visits AS later WHERE {later.condition} AND {condition} GROUP BY url ORDER BY url"
    return (url_id for (url_id,) in source.store.select(query, since=later.value))


def _repaired(source: Source, later: Later) -> Iterator[int]:
    """Yield in order the URLs that have a new copy in place of an unreadable one. An index may lack their text."""
    body = "(SELECT coalesce(payload, rowid) FROM records WHERE rowid = {})".format
    before = f"""(SELECT record FROM visits WHERE url = later.url AND id < later.id AND {SHOWS_PAGE}
        ORDER BY id DESC LIMIT 1)"""
    query = f"""SELECT url, {body(before)} AS old FROM visits AS later
        WHERE {later.condition} AND change = {Change.UNCHANGED} AND {SHOWS_PAGE}
            AND old != {body("later.record")}
        ORDER BY +url"""
    for url_id, number in source.store.select(query, since=later.value):
        record = source.store.archive_index.record(number)
        if not archive.is_sound(source.file(record), record):
            yield url_id
