"""A rebuild's first pass over the archive: what it has to know of a file before it replays that."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from crawlproject.formats import urls, warc
from crawlproject.model import Mode
from crawlproject.storage import scanning
from crawlproject.storage.crawl_info import CrawlInfo


@dataclass
class SurveyedFile:
    path: Path
    info: CrawlInfo | None = None
    """``None`` in format 1, and if the start of the file is damaged."""
    started: float = 0.0
    size: int = 0
    """Up to the end of its last sound record."""
    damaged_bytes: int = 0
    responses: int = 0
    repeats: int = 0
    """How many of its responses are for a URL that an earlier file has too."""
    has_unchanged: bool = False
    retracted: set[int] = field(default_factory=set)
    """The starts of the responses that the crawl has retracted."""
    asked_again: set[int] = field(default_factory=set)
    """The starts of the responses whose URL comes again in this file."""

    @property
    def mode(self) -> Mode:
        if self.info:
            return self.info.mode
        # A crawl that goes on after a kill repeats a few pages too, but never asks conditionally.
        return Mode.REFRESH if self.has_unchanged or 2 * self.repeats > self.responses else Mode.CONTINUE


def survey(paths: Sequence[Path]) -> list[SurveyedFile]:
    """Read each file once. It keeps the latest place of each URL in memory."""
    files = [SurveyedFile(path) for path in paths]
    latest: dict[int, tuple[SurveyedFile, int]] = {}
    for file in files:
        for start, record in _records(file):
            if record.kind == "warcinfo" and start == 0:
                file.info = CrawlInfo.load(warc.named_values(record))
            elif record.kind == "metadata" and warc.named_values(record).get("doubted") == "true":
                if place := latest.get(key_of(record.url)):
                    place[0].retracted.add(place[1])
            elif record.kind in warc.RESPONSES and record.is_visit:
                key = key_of(record.url)
                before = latest.get(key)
                if before and before[0] is file:
                    file.asked_again.add(before[1])
                if not record.url.endswith("/robots.txt"):
                    file.responses += 1
                    file.repeats += before is not None and before[0] is not file
                file.has_unchanged |= not record.block
                latest[key] = file, start
    return files


def key_of(url: str) -> int:
    """Return the key under which the archive's index has a URL."""
    return urls.key(urls.link_with_route(url))


def _records(file: SurveyedFile) -> Iterator[tuple[int, warc.Parsed]]:
    """Yield a file's sound records with their starts, and note its size and its damage."""
    for start, size, record in scanning.spans(file.path, file.path.stat().st_size):
        if record is None:
            file.damaged_bytes += size
        else:
            file.size, file.started = start + size, file.started or record.time
            yield start, record
