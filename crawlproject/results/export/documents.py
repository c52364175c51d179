"""Pages with their text: all of them, or what an index needs to catch up."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Literal, NamedTuple, get_args

from crawlproject.formats import html
from crawlproject.model import Change, CrawlError, Flag, Kind, Reason
from crawlproject.results import pages
from crawlproject.results.export import marks
from crawlproject.results.source import Source
from crawlproject.results.wording import moment
from crawlproject.storage import folder

Text = Literal["main", "all", "none"]

NOT_ARCHIVED = "not archived"
UNREADABLE = "unreadable"


@dataclass(frozen=True)
class ExportedPage:
    """A page as it is now, or a notice that it has been removed."""

    url: str
    change: str
    """``added``, ``changed`` or ``removed``."""
    title: str
    status: int | None
    content_type: str
    size: int
    fetched_at: datetime
    run: int
    noindex: bool
    duplicate_of: str | None
    detail: str
    """Why it was removed, or why it has no text."""
    text: str | None = None


class _Visit(NamedTuple):
    is_later: bool
    shows_page: bool
    noindex: bool
    reason: int
    detail: str
    title: str
    status: int
    content_type: str
    size: int
    time: float
    run: int
    record: int | None


def read(
    source: Source, since: marks.Since | None, *, text: Text, noindex: bool, unique: bool
) -> Iterator[ExportedPage]:
    if text not in get_args(Text):
        raise ValueError(f"text must be one of {get_args(Text)}, not {text!r}")
    if unique and since is not None:
        raise CrawlError(
            "Duplicates cannot be left out of an export of changes: when a page changes or goes, a duplicate "
            "can take its place without having changed itself. Keep them, or export everything."
        )
    with folder.explained(source.path):
        found = _all(source, noindex, unique) if since is None else _changed(source, since, noindex)
        for page, record in found:
            yield page if text == "none" or page.change == "removed" else _with_text(source, page, record, text)


def _all(source: Source, noindex: bool, unique: bool) -> Iterator[tuple[ExportedPage, int | None]]:
    for page in pages.current(source):
        if (noindex or not page.noindex) and not (unique and page.original is not None):
            yield _row(source, page.url, "added", page, page.original), page.record


def _changed(source: Source, since: marks.Since, noindex: bool) -> Iterator[tuple[ExportedPage, int | None]]:
    """Yield the pages that changed, even if they changed back: the user's index may hold any state in between."""
    store, (is_later, value) = source.store, marks.later(source, since)
    kinds, flags, originals = pages.columns(source, "kind", "flags", "original")
    # A request that is never repeated, such as a POST, is not compared with anything.
    is_change = f"(change BETWEEN 1 AND 3 OR change = {Change.NONE} AND {pages.SHOWS_PAGE})"
    history = f"""SELECT {is_later}, {pages.SHOWS_PAGE}, ' ' || robots || ' ' LIKE '% noindex %',
        reason, detail, title, status, content_type, size, time, run, record
        FROM visits WHERE url = :url AND ({pages.SHOWS_PAGE} OR {pages.ENDS_PAGE}) ORDER BY id"""
    for (url_id,) in store.select(f"SELECT url FROM visits WHERE {is_later} AND {is_change} GROUP BY url", since=value):
        if kinds.item(url_id) != Kind.PAGE or flags.item(url_id) & Flag.LISTING:
            continue
        visit, was_in, has_been_in, is_in = None, False, False, False
        for visit in map(_Visit._make, store.select(history, url=url_id, since=value)):
            is_in = visit.shows_page and (noindex or not visit.noindex)
            if visit.is_later:
                has_been_in |= is_in
            else:
                was_in = is_in
        if visit and is_in:
            original = originals.item(url_id) - 1 if originals.item(url_id) else None
            yield _row(source, store.url(url_id), "changed" if was_in else "added", visit, original), visit.record
        elif visit and (was_in or has_been_in):
            yield replace(_row(source, store.url(url_id), "removed", visit, None), detail=_why_removed(visit)), None


def _why_removed(visit: _Visit) -> str:
    if visit.reason == Reason.REDIRECTED:
        return visit.detail
    return "now says noindex" if visit.shows_page else f"gone: HTTP {visit.status}"


def _row(source: Source, url: str, change: str, seen: pages.Latest | _Visit, original: int | None) -> ExportedPage:
    return ExportedPage(
        url=url,
        change=change,
        title=seen.title,
        status=seen.status,
        content_type=seen.content_type,
        size=seen.size,
        fetched_at=moment(seen.time),
        run=seen.run,
        noindex=bool(seen.noindex),
        duplicate_of=None if original is None else source.store.url(original),
        detail="",
    )


def _with_text(source: Source, page: ExportedPage, record: int | None, text: Text) -> ExportedPage:
    from crawlproject.results.export.text import extract  # only here, since its library takes a while to load

    if record is None:
        return replace(page, detail=NOT_ARCHIVED)
    try:
        stored = pages.stored(source, record)
    except CrawlError as error:  # a finished file may have been moved away
        return replace(page, detail=f"{UNREADABLE}: {error}")
    title = page.title
    if not title and html.is_html(page.content_type, stored.body):  # only our own spiders note titles
        title = html.parse(stored.body, page.url, page.content_type).title
    found = extract(stored, main=text == "main")
    return replace(page, title=title, text=found, detail="not a text file" if found is None else "")
