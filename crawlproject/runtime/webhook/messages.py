"""Builds the JSON messages, from a folder's last commit."""

import json
import logging
import time
from collections import Counter
from collections.abc import Set
from contextlib import closing
from html import escape
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_128_hexdigest

from crawlproject.formats.printing import one_line
from crawlproject.model import CrawlError
from crawlproject.results import diffs, history
from crawlproject.results.history import PageVersion
from crawlproject.results.source import Source
from crawlproject.storage import folder, unposted
from crawlproject.wording import timestamp

logger = logging.getLogger(__name__)

MAX_CHANGES = 50
MAX_BYTES = 90_000  # Express, and what is built on it, takes 100 kB by default
MAX_SECONDS = 5.0
"""A message takes no further change after this long, as when documents have to be converted."""
MAX_DIFF_LINES = 200
MAX_DIFF_CHARACTERS = 6000
MAX_TEXT = 1800  # Discord takes 2,000 characters
MAX_LISTED = 10


class Message(NamedTuple):
    body: bytes
    changes: int
    last_visit: int
    """It has all the changes that waited, up to and including this visit's."""


def build(path: Path, spans: list[unposted.Span], limit: int, most: int) -> Message:
    """Return a message with at ``most`` so many of the oldest changes, of the visits up to ``limit``."""
    while True:
        with closing(Source([path], merges=False)) as source, folder.explained(path):
            changes = _changes(source, list(islice(unposted.visits(source.store, spans, limit), most)))
            files = source.store.archive_index.file_sizes().keys()
        listed = list(changes.values())
        if all(change["diff"] is not None for change in listed) or not _were_replaced(path, files):
            body = _encode({"text": summary(listed), "changes": listed})
            return Message(body, len(listed), max(changes, default=limit))


def _changes(source: Source, visits: list[int]) -> dict[int, dict[str, Any]]:
    """Return the changes of as many of these visits as fit into a message."""
    changes: dict[int, dict[str, Any]] = {}
    size, deadline = 0, time.monotonic() + MAX_SECONDS
    for visit in visits:
        change = _change(source, visit)
        size += len(_encode(change))
        if changes and (size > MAX_BYTES or time.monotonic() > deadline):
            break
        changes[visit] = change
    return changes


def _were_replaced(path: Path, files: Set[str]) -> bool:
    """Return whether a prune has rewritten any of these archive files, so that a new reading finds their records."""
    with folder.reading(path) as store:
        return not files <= store.archive_index.file_sizes().keys()


def _encode(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="replace")


def _change(source: Source, visit: int) -> dict[str, Any]:
    query = """SELECT url, (SELECT count(*) FROM visits WHERE url = own.url AND id < :id AND change BETWEEN 1 AND 3)
        FROM visits AS own WHERE id = :id"""
    url_id, place = next(source.store.select(query, id=visit))
    *earlier, new = history.versions(source.store, url_id)[: place + 1]
    fetched_at = new.fetched_at.isoformat()
    return {
        "id": xxh3_128_hexdigest(_encode([new.url, fetched_at, visit])),
        "url": new.url,
        "change": new.change,
        "fetched_at": timestamp(new.fetched_at),
        "status": new.status,
        "title": new.title or (earlier[-1].title if earlier and not new.has_content else ""),
        "detail": new.detail,
        "run": new.run,
        **_diff(source, earlier, new),
    }


def _diff(source: Source, earlier: list[PageVersion], new: PageVersion) -> dict[str, Any]:
    """Return a change's diff. One that cannot be made must not hold up the change, nor those behind it."""
    # A page that comes back is compared with what it last showed.
    old = next((one for one in reversed(earlier) if one.has_content or not new.has_content), None)
    if old is None and new.change != "new":
        return {"diff": None, "diff_note": "the version before is not in this folder"}
    try:
        lines = diffs.between(source, old, new)
    except CrawlError:
        return {"diff": None, "diff_note": "a version is not in the archive"}
    except Exception:
        logger.exception("Cannot compare the versions of %s", new.url)
        return {"diff": None, "diff_note": "the versions cannot be compared"}
    shown = shortened(lines)
    return {"diff": shown, "diff_note": "" if shown == lines else "shortened"}


def shortened(lines: list[str]) -> list[str]:
    """Return the start of a diff. If it is too long, no line may crowd out the others."""
    if len(lines) <= MAX_DIFF_LINES and sum(map(len, lines)) <= MAX_DIFF_CHARACTERS:
        return lines
    shown, room = [], MAX_DIFF_CHARACTERS
    for line in lines[:MAX_DIFF_LINES]:
        if room:
            shown.append(line[: min(room, MAX_DIFF_CHARACTERS // 6)])
            room -= len(shown[-1])
    return shown


def summary(changes: list[dict[str, Any]]) -> str:
    """Return a few lines for a chat."""
    counts = Counter(change["change"] for change in changes)
    text = "Pages: " + ", ".join(f"{counts[kind]} {kind}" for kind in ("new", "changed", "gone") if counts[kind])
    for listed, change in enumerate(changes):
        parts = [_quoted(part) for part in (change["title"][:80], change["url"][:200]) if part.strip()]
        line = f"\n{change['change']}: {' '.join(parts)}"
        if listed == MAX_LISTED or len(text) + len(line) > MAX_TEXT:
            return f"{text}\nand {len(changes) - listed} more"
        text += line
    return text


def _quoted(text: str) -> str:
    """Return crawled text as a code span, in which it can be no markup, link or mention.

    Slack reads ``<!channel>`` even there, and other chats ``@everyone``, which a space of no width breaks up.
    """
    return "`" + escape(one_line(text), quote=False).replace("`", "'").replace("@", "@\u200b") + "`"
