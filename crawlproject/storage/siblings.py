"""Reads pages from the folders of a crawl's other workers, where those are all on this machine."""

import logging
from collections.abc import Iterator
from pathlib import Path

from crawlproject.formats import warc
from crawlproject.formats.document import Document
from crawlproject.model import CrawlError
from crawlproject.storage import archive, folder
from crawlproject.storage.archive_index import Record

logger = logging.getLogger(__name__)

MAX_VERSIONS = 8
"""How many of a URL's latest records are tried in each folder."""


def versions(parent: Path, key: int, url: str) -> Iterator[Document]:
    """Yield a URL's latest archived versions in each worker's folder. What cannot be read is left out."""
    for path in parent.glob(f"{folder.WORKER}*"):
        for record in _records(path, key):
            try:
                stored = warc.read(archive.member(path / folder.ARCHIVE / Path(record.archive).name, record))
                yield archive.as_document(stored, url)
            except (OSError, ValueError) as error:
                logger.debug("A copy of %s in %s cannot be read: %s", url, path, error)


def _records(path: Path, key: int) -> list[Record]:
    """Return the records that hold the bodies, newest first. An open reader would hold up the folder's journal."""
    try:
        with folder.reading(path) as store:
            index = store.archive_index
            latest = map(index.record, reversed(index.record_numbers(key)[-MAX_VERSIONS:]))
            return list(dict.fromkeys(index.record(one.payload) if one.payload else one for one in latest))
    except CrawlError as error:
        logger.debug("%s", error)
        return []
