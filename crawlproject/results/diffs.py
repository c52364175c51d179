"""Compares two versions of a page, as a unified diff in near-linear time."""

from collections.abc import Iterator, Sequence

from crawlproject.formats.document import Document
from crawlproject.model import ERASED, PRUNED, CrawlError
from crawlproject.results.history import PageVersion
from crawlproject.results.responses import StoredPage, stored
from crawlproject.results.source import Source
from crawlproject.storage import folder
from strategies.revisit.alignment import Hunk, hunks

CONTEXT = 2


def between(source: Source, old: PageVersion | None, new: PageVersion) -> list[str]:
    """Return a unified diff of what two versions show, without the parts that the crawl ignores."""
    with folder.explained(source.path):
        ignore = [*source.store.notes().get("ignore", ()), *source.sites.ignored_parts(new.url)]
    pages = [_shown(source, version) for version in (old, new)]
    documents = [page and Document(page.url, page.body, page.headers.get("content-type", "")) for page in pages]
    for scripts in (False, True):  # a change may lie in a script alone
        before, after = (document.lines(ignore, scripts=scripts) if document else [] for document in documents)
        if before != after:
            return list(unified(before, after))
    return []


def _shown(source: Source, version: PageVersion | None) -> StoredPage | None:
    if version is None or not version.has_content:
        return None
    if version.record is None:
        why = version.detail if version.detail in (PRUNED, ERASED) else "not archived"
        raise CrawlError(f"Version {version.number} of {version.url} was {why}, so it cannot be compared.")
    return stored(source, version.record)


def unified(old: Sequence[bytes], new: Sequence[bytes]) -> Iterator[str]:
    """Yield the lines of the diff, which start with ``@@``, ``-``, ``+`` or a space."""
    groups: list[list[Hunk]] = []
    for left, right in hunks(old, new):
        if not groups or left.start - groups[-1][-1][0].stop > 2 * CONTEXT:
            groups.append([])
        groups[-1].append((left, right))
    for group in groups:
        lead, trail = min(CONTEXT, group[0][0].start), min(CONTEXT, len(old) - group[-1][0].stop)
        before, after = (range(group[0][side].start - lead, group[-1][side].stop + trail) for side in (0, 1))
        yield f"@@ -{before.start + bool(before)},{len(before)} +{after.start + bool(after)},{len(after)} @@"
        position = before.start
        for left, right in group:
            yield from _marked(" ", old[position : left.start])
            yield from _marked("-", old[left.start : left.stop])
            yield from _marked("+", new[right.start : right.stop])
            position = left.stop
        yield from _marked(" ", old[position : before.stop])


def _marked(mark: str, lines: Sequence[bytes]) -> Iterator[str]:
    return (mark + line.decode(errors="replace") for line in lines)
