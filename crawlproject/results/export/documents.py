"""Pages with their text: all of them, or what an index needs to catch up."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from heapq import merge
from itertools import groupby
from typing import Literal, get_args

from crawlproject.formats import document, html
from crawlproject.model import Change, CrawlError, Flag, Kind, Reason
from crawlproject.results import pages
from crawlproject.results.export import marks
from crawlproject.results.source import Source
from crawlproject.results.wording import moment
from crawlproject.storage import archive, folder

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
        found = _all(source, noindex, unique) if since is None else _changed(source, since, noindex, text != "none")
        for page, record in found:
            yield page if text == "none" or page.change == "removed" else _with_text(source, page, record, text)


def _all(source: Source, noindex: bool, unique: bool) -> Iterator[tuple[ExportedPage, int | None]]:
    for page in pages.current(source):
        if (noindex or not page.noindex) and not (unique and page.original is not None):
            yield _row(source, page, "added"), page.record


def _changed(
    source: Source, since: marks.Since, noindex: bool, wants_text: bool
) -> Iterator[tuple[ExportedPage, int | None]]:
    """Yield the pages that changed, even if they changed back: the user's index may hold any state in between."""
    store, (is_later, value, is_rewritten) = source.store, marks.later(source, since)
    kinds, flags, originals = pages.columns(source, "kind", "flags", "original")
    # A request that is never repeated, such as a POST, is not compared with anything.
    is_change = f"(change BETWEEN 1 AND 3 OR change = {Change.NONE} AND {pages.SHOWS_PAGE})"
    history = f"""SELECT {is_later}, {pages.SHOWS_PAGE}, reason, detail, id, {pages.FACTS}
        FROM visits WHERE url = :url AND ({pages.SHOWS_PAGE} OR {pages.ENDS_PAGE}) ORDER BY id"""
    news = f"SELECT url FROM visits WHERE {is_later} AND {is_change} GROUP BY url"
    changed = (url_id for (url_id,) in store.select(news, since=value))
    repaired = _repaired(source, is_later, value) if wants_text else ()
    for url_id, _ in groupby(merge(changed, repaired)):
        if kinds.item(url_id) != Kind.PAGE or flags.item(url_id) & Flag.LISTING:
            continue
        url, was_in, has_been_in, is_in = store.url(url_id), False, False, False
        for is_recent, shows_page, reason, detail, *facts in store.select(history, url=url_id, since=value):
            page = pages.latest((url_id, url, *facts), originals)
            is_in = shows_page and (noindex or not page.noindex)
            why_removed = detail if reason == Reason.REDIRECTED else _why_removed(page)
            if is_recent:
                has_been_in |= is_in
            else:
                was_in = is_in
            has_been_in |= is_rewritten and shows_page  # a lost visit may have found it without its noindex
        if is_in:
            yield _row(source, page, "changed" if was_in else "added"), page.record
        elif was_in or has_been_in:
            yield replace(_row(source, page, "removed"), detail=why_removed, duplicate_of=None), None


def _repaired(source: Source, is_later: str, since: float) -> Iterator[int]:
    """Yield in order the URLs that have a new copy in place of an unreadable one. An index may lack their text."""
    body = "(SELECT coalesce(payload, rowid) FROM records WHERE rowid = {})".format
    before = f"""(SELECT record FROM visits WHERE url = later.url AND id < later.id AND {pages.SHOWS_PAGE}
        ORDER BY id DESC LIMIT 1)"""
    query = f"""SELECT url, {body(before)} AS old FROM visits AS later
        WHERE {is_later} AND change = {Change.UNCHANGED} AND {pages.SHOWS_PAGE} AND old != {body("later.record")}
        ORDER BY +url"""
    for url_id, number in source.store.select(query, since=since):
        record = source.store.record(number)
        if not archive.is_sound(source.file(record), record):
            yield url_id


def _why_removed(page: pages.Latest) -> str:
    return f"gone: HTTP {page.status}" if page.status in (404, 410) else "now says noindex"


def _row(source: Source, seen: pages.Latest, change: str) -> ExportedPage:
    return ExportedPage(
        url=seen.url,
        change=change,
        title=seen.title,
        status=seen.status,
        content_type=seen.content_type,
        size=seen.size,
        fetched_at=moment(seen.time),
        run=seen.run,
        noindex=seen.noindex,
        duplicate_of=None if seen.original is None else source.store.url(seen.original),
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
        title = document.Document(page.url, stored.body, page.content_type).page.title
    found = extract(stored, main=text == "main")
    return replace(page, title=title, text=found, detail="not a text file" if found is None else "")
