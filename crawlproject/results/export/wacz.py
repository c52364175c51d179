"""The archive as one file for replay tools: https://specs.webrecorder.net/wacz/1.1.1/"""

import gzip
import hashlib
import json
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import IO, Any
from zipfile import ZipFile, ZipInfo

from crawlproject.model import CrawlError
from crawlproject.results import pages
from crawlproject.results.export import cdxj
from crawlproject.results.source import Source
from crawlproject.storage import folder
from crawlproject.wording import moment, timestamp

BLOCK_LINES = 1000
CHUNK = 1 << 20


def write(source: Source, out: IO[bytes]) -> None:
    """Write the WACZ file. Its members are not compressed again, so that a player can read any part by its offset."""
    files = cdxj.files(source)
    if len(source.folders) > 1:  # each has a 00001.warc.gz; and the validator takes only plain names
        for number, (stored, file) in enumerate(files.items(), 1):
            plain = re.sub(r"[^a-z0-9.]+", "-", file.name.lower().replace(f"/{folder.ARCHIVE}/", "/"))
            files[stored] = file._replace(name=f"{number}-{plain}")
    now, blocks = datetime.now(UTC), ['!meta 0 {"format": "cdxj-gzip-1.0", "filename": "index.cdx.gz"}\n']
    with ZipFile(out, "w") as package:

        def add(path: str, chunks: Iterable[bytes]) -> dict[str, Any]:
            info, digest = ZipInfo(path, now.timetuple()[:6]), hashlib.sha256()
            info.external_attr = 0o644 << 16
            with package.open(info, "w", force_zip64=True) as member:
                for chunk in chunks:
                    member.write(chunk)
                    digest.update(chunk)
            name = path.rpartition("/")[2]
            return {"name": name, "path": path, "hash": f"sha256:{digest.hexdigest()}", "bytes": info.file_size}

        resources = [
            add("indexes/index.cdx.gz", _compressed(cdxj.lines(source, files), blocks)),
            add("indexes/index.idx", map(str.encode, blocks)),
            # Without a type, the validator would check it as a table.
            add("pages/pages.jsonl", map(_json, _pages(source))) | {"type": "file"},
            *(add(f"archive/{file.name}", _committed(file)) for file in files.values()),
        ]
        description = {
            "profile": "data-package",
            "wacz_version": "1.1.1",
            "title": source.path.resolve().name,
            "created": timestamp(now),
            "software": "scrapy-crawl-strategies",
            "resources": resources,
        }
        described = add("datapackage.json", [_json(description)])
        add("datapackage-digest.json", [_json({"path": described["path"], "hash": described["hash"]})])


def _compressed(lines: Iterator[str], blocks: list[str]) -> Iterator[bytes]:
    """Yield the index as gzip members, and add a line to ``blocks`` for each, so that a player can load just one."""
    offset = 0
    while block := list(islice(lines, BLOCK_LINES)):
        data = gzip.compress("".join(block).encode(), 6, mtime=0)
        key, time, _ = block[0].split(" ", 2)
        place = {"offset": offset, "length": len(data), "digest": f"sha256:{hashlib.sha256(data).hexdigest()}"}
        blocks.append(f"{key} {time} {json.dumps(place)}\n")
        offset += len(data)
        yield data


def _pages(source: Source) -> Iterator[dict[str, str]]:
    yield {"format": "json-pages-1.0", "id": "pages", "title": "All Pages"}
    for page in pages.current(source):
        if page.record is not None:
            time = timestamp(moment(page.time))
            yield {"id": str(page.id), "url": page.url, "ts": time, "title": page.title or page.url}


def _committed(file: cdxj.WarcFile) -> Iterator[bytes]:
    with folder.explained(file.path.parent.parent), file.path.open("rb") as stream:
        while left := file.size - stream.tell():
            if not (chunk := stream.read(min(left, CHUNK))):
                raise CrawlError(f"{file.path} was cut short while it was being read.")
            yield chunk


def _json(value: object) -> bytes:
    return f"{json.dumps(value)}\n".encode()
