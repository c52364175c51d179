"""Runs one search: updates the index under its lock, and returns the best hits."""

import sqlite3
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import islice

from filelock import FileLock, Timeout

from crawlproject import hints
from crawlproject.formats.documents import NEEDS_EXTRA, NOT_STARTED
from crawlproject.model import CrawlError
from crawlproject.results import contents
from crawlproject.results.contents import Progress, Unread
from crawlproject.results.search import entries, index
from crawlproject.results.search.query import Term, parse
from crawlproject.results.search.ranking import Ranking
from crawlproject.results.search.snippets import snippet
from crawlproject.results.source import Source
from crawlproject.storage import folder
from crawlproject.wording import counted

FILE = "search.sqlite"
PATIENCE = 1.0
"""Seconds of waiting for another search, before that is mentioned."""

# A new file would not help with these.
_DISK_FAULTS = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY)


@dataclass(frozen=True)
class SearchHit:
    """A page that answers a query."""

    url: str
    score: float
    """Comparable only within one search."""
    title: str
    snippet: str
    missing: tuple[str, ...]
    """The query's words that the page lacks. There are none unless no page has them all."""


def search(
    source: Source,
    query: str,
    limit: int = 10,
    progress: Progress = lambda done, total: None,
    say: Callable[[str], None] = lambda note: None,
) -> list[SearchHit]:
    """Update the index, and return the best hits. Raise :class:`CrawlError` if there is no page to search."""
    file, terms = source.cache / FILE, parse(query)
    lock = FileLock(file.with_suffix(".lock"))

    def attempt() -> list[SearchHit]:
        with closing(index.connect(file)) as db:
            index.update(db, source, progress)
            _check(db, source, say)
            if not terms or limit < 1:
                return []
            return list(islice(_hits(db, source, terms, limit), min(limit, sys.maxsize)))

    try:
        try:
            lock.acquire(timeout=PATIENCE)
        except Timeout:
            say("Waiting for another search, which is using the index.")
            lock.acquire()
        try:
            return attempt()
        except (sqlite3.DatabaseError, IndexError, TypeError, ValueError) as error:  # the last three: garbled values
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _DISK_FAULTS:
                raise
            say("The search index is damaged, so it is built again.")
            index.discard(file)
            return attempt()
    except (OSError, sqlite3.OperationalError) as error:
        raise CrawlError(f"Cannot use the search index {file}: {error}.") from error
    finally:
        lock.release()


def _check(db: sqlite3.Connection, source: Source, say: Callable[[str], None]) -> None:
    if not db.execute("SELECT 1 FROM pages").fetchone():
        raise CrawlError(_nothing(source))
    counts = dict(db.execute("SELECT unread, count(*) FROM pages WHERE unread GROUP BY unread"))
    for cause, words in ((Unread.NO_CONVERTER, NEEDS_EXTRA), (Unread.NOT_STARTED, NOT_STARTED)):
        if unread := counts.get(cause):
            say(f"The text of {counted(unread, 'document')} is not searched ({words}).")
    if unread := counts.get(Unread.NO_RECORD):
        say(
            f"The text of {counted(unread, 'page')} is not searched, since the archive lacks it. "
            f"Restore the files in {source.folders[0] / folder.ARCHIVE}."
        )


def _nothing(source: Source) -> str:
    path = source.path
    with folder.explained(path):
        visits, records = next(source.store.select("SELECT count(*), count(record) FROM visits"))
    if not visits:
        step = f"it has fetched no page yet. Crawl first: {hints.new_crawl(folder=path)}"
    elif not records:
        step = "no page was archived. Add crawlproject.pipelines.PagePipeline to ITEM_PIPELINES, and crawl anew."
    else:
        question = hints.question("why", path, "URL")
        step = f"its pages failed, are gone, say noindex or have no text. Ask about one: {question}"
    return f"{path} has nothing to search: {step}"


def _hits(db: sqlite3.Connection, source: Source, terms: list[Term], limit: int) -> Iterator[SearchHit]:
    shown = set()
    for match in Ranking(db).matches(terms, limit):
        query = "SELECT shown_url, title, record, content, converted_text FROM pages WHERE id = ?"
        url, title, record, content, text = db.execute(query, (match.page,)).fetchone()
        if content not in shown:  # duplicates that the crawl did not look for
            shown.add(content)
            if text is None:
                text = entries.text(contents.one(source, record, entries.WANTED))
            yield SearchHit(url, round(match.score, 4), title, snippet(text, match.terms), match.missing)
