"""The rows of an export: pages and chunks."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any, cast

from crawlproject.formats import blocks, chunks
from crawlproject.formats.extraction import Extracted, Wanted
from crawlproject.results.digests import digest
from crawlproject.results.pages import Latest
from crawlproject.results.source import Source
from crawlproject.wording import moment

ADDED, CHANGED, REMOVED = "added", "changed", "removed"

Facts = dict[str, Any] | None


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

    # These become fields only when they are asked for, so that `vars` and `asdict` keep giving the same columns.
    metadata = cast(Facts, None)
    """What the page says of itself, if that was asked for."""
    fields = cast(Facts, None)
    """What each selector found, by name, if any was given."""


@dataclass(frozen=True)
class _PageWithFacts(ExportedPage):
    metadata: Facts = None
    fields: Facts = None


@dataclass(frozen=True)
class ExportedChunk:
    """A part of a page's text, or a notice that it has been removed."""

    id: str
    """Unique in the crawl. It stays the same as long as the chunk's text and its nearest heading do."""
    url: str
    headings: list[str]
    """Those that it stands under, outermost first."""
    text: str | None
    """``None`` if it has been removed."""
    change: str
    """``added`` or ``removed``; or ``changed`` if the text is the same and another field is not."""
    title: str | None = None
    """The page's. It comes with the metadata."""
    metadata: Facts = None
    fields: Facts = None


def columns(wanted: Wanted, *, of_chunks: bool) -> list[str]:
    """Return the names of the fields that an export fills."""
    names = ["id", "url", "headings", "text", "change"] if of_chunks else list(ExportedPage.__annotations__)
    if wanted.metadata:
        names += ["title", "metadata"] if of_chunks else ["metadata"]
    if wanted.fields:
        names.append("fields")
    return names


def of_page(source: Source, page: Latest, extracted: Extracted, wanted: Wanted, change: str) -> ExportedPage:
    """Return a page's row. That of an absent page says why it is removed."""
    has_text = extracted.blocks is not None and wanted.text != "none"
    row = ExportedPage(
        url=page.url,
        change=REMOVED if page.absence else change,
        title=page.title or extracted.title,  # only our own spiders note titles, and only those of HTML
        status=page.status,
        content_type=page.content_type,
        size=page.size,
        fetched_at=moment(page.time),
        run=page.run,
        noindex=page.noindex,
        duplicate_of=None if page.original is None or page.absence else source.store.url(page.original),
        detail=page.absence or extracted.detail,
        text=blocks.join(extracted.blocks or ()) if has_text else None,
    )
    return _with_facts(row, extracted, wanted)


def of_forgotten(url: str, wanted: Wanted) -> ExportedPage:
    """Return the row that removes a page of which the crawl knows nothing any more."""
    row = ExportedPage(url, REMOVED, "", None, "", 0, datetime.now(UTC), 0, False, None, "no longer in the crawl")
    return _with_facts(row, Extracted(), wanted)


def _with_facts(row: ExportedPage, extracted: Extracted, wanted: Wanted) -> ExportedPage:
    if not wanted.metadata and not wanted.fields:
        return row
    return _PageWithFacts(**vars(row), metadata=extracted.metadata, fields=extracted.fields)


def of_chunks(
    key: int, page: Latest, extracted: Extracted, wanted: Wanted, size: int
) -> Iterator[tuple[int, int, ExportedChunk]]:
    """Yield a page's chunks, each after its number within the page and a digest of its whole row."""
    title = (page.title or extracted.title) if wanted.metadata else None
    facts, seen = digest(title, extracted.metadata, extracted.fields), Counter[int]()
    for headings, text in chunks.split(extracted.blocks or (), size):
        content = digest(headings[-1:], text)
        seen[content] += 1  # a page may say the same thing twice
        number = digest(content, seen[content])
        row = ExportedChunk(_chunk_id(key, number), page.url, list(headings), text, ADDED, title)
        yield number, digest(headings, facts), replace(row, metadata=extracted.metadata, fields=extracted.fields)


def of_removed_chunk(key: int, url: str, number: int) -> ExportedChunk:
    return ExportedChunk(_chunk_id(key, number), url, [], None, REMOVED)


def _chunk_id(key: int, number: int) -> str:
    return f"{key:016x}-{number:016x}"
