"""The archive's index as replay tools read it: https://specs.webrecorder.net/cdxj/0.1.0/"""

import json
import os
import re
import sqlite3
import zlib
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from crawlproject.model import CrawlError
from crawlproject.results.export import surt
from crawlproject.results.source import Rewritten, Source
from crawlproject.storage import folder
from crawlproject.storage.archive_index import Record

HOW_TO_ARCHIVE = (
    'To archive pages, add "crawlproject.pipelines.PagePipeline" to ITEM_PIPELINES, and crawl into a new folder.'
)
HEAD_SIZE = 1 << 17
"""More bytes than any record's headers take."""
REQUEST_SIZE = 1 << 13


class WarcFile(NamedTuple):
    path: Path
    size: int
    """Its size at the commit that is being read. A running crawl may have written more, even half a record."""
    name: str
    """Among several folders, its path from their common parent."""


def files(source: Source) -> dict[str, WarcFile]:
    """Return the archive's files by their stored names. Raise :class:`CrawlError` unless all are there."""
    found = {}
    with folder.explained(source.path):
        parent = os.path.commonpath([path.resolve() for path in source.folders])
        for stored, size in source.store.archive_index.file_sizes().items():
            path = source.file(Record(stored, 0, size))
            if not path.is_file() and folder.is_replaced(path):
                raise Rewritten(source.path)
            if not path.is_file() or path.stat().st_size < size:
                raise CrawlError(f"{path} is missing or cut short. Put it back, since the export would have holes.")
            place = path.parent.parent.resolve().relative_to(parent) / folder.ARCHIVE / path.name
            found[stored] = WarcFile(path, size, place.as_posix() if len(source.folders) > 1 else path.name)
    if not found:
        raise CrawlError(
            f"{source.path} has no archived responses. If it is another project's crawl, its pages and links can "
            f"still be exported. {HOW_TO_ARCHIVE}"
        )
    return found


def lines(source: Source, named: Mapping[str, WarcFile]) -> Iterator[str]:
    """Yield the index's lines, sorted by their bytes. SQLite sorts them in a temporary file."""
    with folder.explained(None), closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE lines (line TEXT)")
        db.executemany("INSERT INTO lines VALUES (?)", zip(_unsorted(source, named)))
        yield from (line for (line,) in db.execute("SELECT line FROM lines ORDER BY line"))


def _unsorted(source: Source, named: Mapping[str, WarcFile]) -> Iterator[str]:
    with folder.explained(source.path):
        # A replay tool runs the page's scripts itself.
        responses = "records WHERE rowid NOT IN (SELECT record FROM renderings)"
        rows = source.store.select(f"SELECT archive, start, size FROM {responses} ORDER BY archive, start")
        for stored, records in groupby(rows, itemgetter(0)):
            file = named[stored]
            with file.path.open("rb") as stream:
                for _, start, size in records:
                    try:
                        stream.seek(start)
                        response = stream.read(min(size, 2 * HEAD_SIZE))
                        stream.seek(start + size)
                        line = _line(response, stream.read(REQUEST_SIZE), Record(file.name, start, size))
                    except (zlib.error, ValueError, KeyError, IndexError) as error:
                        raise CrawlError(
                            f"{file.path} is damaged at byte {start:,}. Restore it from a backup."
                        ) from error
                    if line:
                        yield line


def _line(response: bytes, request: bytes, record: Record) -> str | None:
    (fields, head), method = _heads(response), _heads(request)[1].partition(" ")[0]
    if method == "HEAD":  # it would be replayed as an empty page
        return None
    url = fields["WARC-Target-URI"]
    entry = {"url": url, "mime": "warc/revisit"}
    if fields["WARC-Type"] != "revisit":
        mime = re.search(r"\r\ncontent-type: *([^;\s]+)", head, re.IGNORECASE)
        entry["mime"] = mime[1].lower() if mime else "unk"
    if head:
        entry["status"] = head.split(" ", 2)[1]
    entry |= {
        "digest": fields["WARC-Payload-Digest"],
        "length": str(record.size),
        "offset": str(record.start),
        "filename": record.archive,
    }
    if method not in ("GET", ""):  # it must not answer for a GET of the same URL
        entry["method"] = method
        url += f"{'&' if '?' in url else '?'}__wb_method={method}"
    return f"{surt.key(url)} {re.sub('[^0-9]', '', fields['WARC-Date'])[:14]} {json.dumps(entry)}\n"


def _heads(member: bytes) -> tuple[dict[str, str], str]:
    """Return a record's WARC fields, and the head of the HTTP message in it."""
    start = zlib.decompressobj(wbits=31).decompress(member, HEAD_SIZE)
    own, message = (part.decode("latin-1") for part in start.split(b"\r\n\r\n", 2)[:2])
    return {name: value for name, _, value in (line.partition(": ") for line in own.split("\r\n"))}, message
