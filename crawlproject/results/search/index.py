"""The index file, and bringing it up to date. Its caller holds the lock."""

import json
import sqlite3
import unicodedata
from contextlib import closing
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from crawlproject.formats.documents import is_installed
from crawlproject.formats.extraction import Extracted
from crawlproject.results import contents
from crawlproject.results.contents import Progress, Unread
from crawlproject.results.digests import digest
from crawlproject.results.search import entries
from crawlproject.results.search.entries import Entry
from crawlproject.results.search.words import tokens, variants
from crawlproject.results.source import Source
from crawlproject.storage import denials, folder

FORMAT = 4000 + int(unicodedata.unidata_version.partition(".")[0])
"""Add 1,000 when the tables, the text or the tokens change. Another Unicode makes other tokens too."""
BATCH = 2_000
"""Pages in a commit, and so the most that an interruption loses."""
GROWTH = 0.1
"""While a run goes on, all links are read again only after this many visits for each page in the index."""

# The full-text tables keep no text, which the archive has. So they cannot delete either: a page leaves with its row
# in `pages`, whose id is never used again. Titles have a table of their own, which is quick to ask word by word.
_OPTIONS = """content = '', tokenize = "ascii tokenchars '+#'" """
_SCHEMA = f"""BEGIN;
CREATE TABLE state (version TEXT NOT NULL, era TEXT NOT NULL, visit INTEGER NOT NULL, due INTEGER NOT NULL);
CREATE TABLE pages (id INTEGER PRIMARY KEY AUTOINCREMENT, importance REAL NOT NULL, title_size INTEGER NOT NULL,
    record INTEGER, sign INTEGER NOT NULL, anchor_sign INTEGER NOT NULL, unread INTEGER NOT NULL,
    content INTEGER NOT NULL, url TEXT NOT NULL, title TEXT NOT NULL, shown_url TEXT NOT NULL, canonical TEXT,
    converted_text TEXT);
CREATE INDEX shown_urls ON pages (shown_url);
CREATE INDEX unread_pages ON pages (id) WHERE unread;
CREATE VIRTUAL TABLE texts USING fts5(title, anchors, body, {_OPTIONS});
CREATE VIRTUAL TABLE titles USING fts5(title, columnsize = 0, {_OPTIONS});
INSERT INTO texts (texts, rank) VALUES ('hashsize', 16000000);
PRAGMA user_version = {FORMAT};
COMMIT"""


class _State(NamedTuple):
    """How far the index has followed the crawl."""

    version: str
    era: str
    """A digest that stays the same while the crawl only adds visits."""
    visit: int
    due: int = 0
    """The visit at which the links are to be read again."""


def connect(file: Path) -> sqlite3.Connection:
    """Open the index. It is made anew if it has another format, or more deleted pages than live ones."""
    with closing(sqlite3.connect(file)) as db:
        is_usable = db.execute("PRAGMA user_version").fetchone()[0] == FORMAT
        if is_usable:
            live, ever = db.execute("SELECT count(*), (SELECT max(seq) FROM sqlite_sequence) FROM pages").fetchone()
            is_usable = (ever or 0) <= 2 * live + BATCH
    if not is_usable:
        discard(file)
        with closing(sqlite3.connect(file)) as db:
            db.executescript(_SCHEMA)
    return sqlite3.connect(file)


def discard(file: Path) -> None:
    file.unlink(missing_ok=True)
    file.with_name(f"{file.name}-journal").unlink(missing_ok=True)


def update(db: sqlite3.Connection, source: Source, progress: Progress) -> None:
    """Read only the pages that are new, or whose text or anchor text has changed."""
    now, row = _state(source), db.execute("SELECT * FROM state").fetchone()
    before = row and _State(*row)
    if before and (before.version, before.era) == (now.version, now.era):
        return
    db.execute("DELETE FROM state")
    if before and before.era == now.era and now.visit < before.due:
        wanted, outdated = _compare_recent(db, source, before.visit)
        due = before.due
    else:
        found = entries.collect(source)
        wanted, outdated = _compare_all(db, found)
        due = now.visit + int(GROWTH * len(found))
    jobs = ((entry, entry.record) for entry in wanted.values())
    for done, (entry, extracted) in enumerate(contents.each(source, jobs, entries.WANTED)):
        progress(done, len(wanted))
        db.execute("DELETE FROM pages WHERE id = ?", (outdated.get(entry.url),))
        _add(db, entry, extracted)
        if (done + 1) % BATCH == 0:
            db.commit()
    # Nothing tells when a converter that did not start will. Without a state, the next search tries it again.
    if not db.execute("SELECT 1 FROM pages WHERE unread AND unread = ?", (Unread.NOT_STARTED,)).fetchone():
        db.execute("INSERT INTO state VALUES (?, ?, ?, ?)", now._replace(due=due))
    db.commit()
    if wanted:
        progress(len(wanted), len(wanted))


def _compare_all(db: sqlite3.Connection, found: list[Entry]) -> tuple[dict[str, Entry], dict[str, int]]:
    """Drop and update rows. Return the entries to read, and the rows that they replace, both by URL."""
    wanted, outdated = {entry.url: entry for entry in found}, {}
    for number, url, *versions in db.execute("SELECT id, url, sign, anchor_sign, unread FROM pages").fetchall():
        entry = wanted.get(url)
        if entry is None:
            db.execute("DELETE FROM pages WHERE id = ?", (number,))
            continue
        values = entry.importance, entry.record, number
        db.execute("UPDATE pages SET importance = ?, record = ? WHERE id = ?", values)
        if versions == [entry.version, entry.context_version, Unread.NO]:
            del wanted[url]
        else:
            outdated[url] = number
    return wanted, outdated


def _compare_recent(db: sqlite3.Connection, source: Source, visit: int) -> tuple[dict[str, Entry], dict[str, int]]:
    """Like :func:`_compare_all`, but only for the URLs visited since. Their rows keep their importance."""
    visited, found = entries.recent(source, visit)
    wanted, outdated = {entry.url: entry for entry in found}, {}
    query = "SELECT id, url, sign, importance FROM pages WHERE url IN (SELECT value FROM json_each(?))"
    for number, url, version, importance in db.execute(query, (json.dumps(visited),)).fetchall():
        if url not in wanted:
            db.execute("DELETE FROM pages WHERE id = ?", (number,))
        elif wanted[url].version == version:
            del wanted[url]
        else:
            wanted[url], outdated[url] = wanted[url]._replace(importance=importance), number
    return wanted, outdated


def _state(source: Source) -> _State:
    with folder.explained(source.path):
        # With the archive's files and the converter, so that pages are read once what they lacked is there.
        files = [sorted(file.name for file in (path / folder.ARCHIVE).glob("*.gz")) for path in source.folders]
        # A merged copy numbers its visits and records anew each time.
        era = digest(
            source.store.runs(), denials.read(source.store), files, is_installed(), source.is_merged and source.version
        )
        ((visit,),) = source.store.select("SELECT coalesce(max(id), 0) FROM visits")
        return _State(source.version, str(era), visit)


def _add(db: sqlite3.Connection, entry: Entry, extracted: Extracted) -> None:
    if extracted.redirect:
        return
    text, unread = entries.text(extracted), contents.why_unread(extracted)
    entry = entry._replace(title=entry.title or extracted.title)
    words = tokens(entry.title)
    title = " ".join(words + variants(entry.title, thorough=True))
    anchors, body = (" ".join(tokens(part) + variants(part)) for part in (entry.anchors, text))
    if not (title or anchors or body or unread):
        return
    content = digest(entry.title, text) if body else digest(entry.url)
    versions = entry.version, entry.context_version
    facts = entry.importance, len(words), entry.record, *versions, unread, content
    query = "INSERT INTO pages VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
    kept = text if extracted.is_converted else None  # for snippets
    addresses = _addresses(entry, extracted.canonical)
    number = db.execute(query, (*facts, entry.url, entry.title, *addresses, kept)).lastrowid
    db.execute("INSERT INTO texts (rowid, title, anchors, body) VALUES (?, ?, ?, ?)", (number, title, anchors, body))
    db.execute("INSERT INTO titles (rowid, title) VALUES (?, ?)", (number, title))


def _addresses(entry: Entry, canonical: str | None) -> tuple[str, str | None]:
    """Return the URL by which to show a page, and that of another page which is to rank above it."""
    if canonical is None or canonical == entry.url:
        return entry.url, None
    if canonical in entry.duplicates:
        return canonical, None
    # A common fault of templates has every page name the home page.
    if urlsplit(canonical)[2:4] == ("/", "") and urlsplit(entry.url).path != "/":
        return entry.url, None
    return entry.url, canonical
