"""``scrapy results why``."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime
from typing import TYPE_CHECKING

from crawlproject.commands import _rows

if TYPE_CHECKING:
    from crawlproject.results import Finding, UrlStatus
    from crawlproject.results.why import Story

SUMMARY = "Tell what became of a URL, and why."

_EXEMPT = "Match it with CRAWL_DUPLICATES_EXEMPT or set CRAWL_DUPLICATES=False, and resume the crawl."
_REMEDIES = {
    "queued": "Resume the crawl. CRAWL_BOOST moves it up, and a seed goes first.",
    "media file": "Give it as a seed, and resume the crawl.",
    "nofollow": "Give it as a seed, and resume the crawl.",
    "URL rule": _EXEMPT,
    "parked": _EXEMPT,
    "out of scope": "Widen CRAWL_SCOPE, and resume the crawl.",
    "denied": "Change CRAWL_DENY, and resume the crawl.",
    "not allowed": "Change CRAWL_ALLOW, and resume the crawl.",
    "too deep": "Raise DEPTH_LIMIT, and resume the crawl.",
    "private address": "Name its network in CRAWL_ALLOW_NETWORKS, and resume the crawl.",
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL")


def run(opts: argparse.Namespace) -> bool:
    from crawlproject.formats.urls import redact
    from crawlproject.frontier.folder import explained
    from crawlproject.results import open_crawl
    from crawlproject.results.why import Narrator

    with open_crawl(*opts.folders) as crawl, explained(crawl._path):
        narrator = Narrator(crawl._store, crawl._table)
        spellings = [opts.url] if "://" in opts.url else [opts.url, f"https://{opts.url}", f"http://{opts.url}"]
        url_id = next((known for known in map(crawl._id, spellings) if known is not None), None)
        if url_id is not None:
            status = crawl._status(url_id, crawl._store.url(url_id))
            found, story = crawl.findings(status.url), narrator.story(url_id, status.detail)
            times = {"found_at": _iso(story.found_at), "visited_at": _iso(story.visited_at)}
            row = asdict(status) | asdict(story) | times | {"rules": [asdict(finding) for finding in found]}
            lines = list(_lines(status, story, found))
        else:
            url = redact(opts.url)
            nearest = crawl.nearest(url)
            row = {"url": url, "state": "unknown", "nearest": nearest}
            lines = [("URL", url), ("State", "unknown: it is no seed, and no fetched page links to it")]
            lines += [("Besides", denial)] if (denial := narrator.denial(url)) else []
            lines += [("" if n else "Nearest", known) for n, known in enumerate(nearest)]
    if opts.format == "text":
        text = "".join(f"{title:<10} {_rows.printable(value)}\n" for title, value in lines)
        encoding = sys.stdout.encoding or "utf-8"
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
    else:
        _rows.print_rows([row], opts.format)
    return True


def _iso(moment: datetime | None) -> str | None:
    return moment.isoformat().replace("+00:00", "Z") if moment else None


def _local(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S %Z} " if moment else ""


def _lines(status: UrlStatus, story: Story, found: list[Finding]) -> Iterator[tuple[str, str]]:
    yield "URL", status.url
    http = f"HTTP {status.status}" if status.status else ""
    facts = ", ".join(dict.fromkeys(filter(None, (status.reason, status.detail, http))))
    yield "State", f"{status.state}: {facts}" if facts else status.state
    if story.cause:
        yield "Because", story.cause
    if status.found_on or status.depth:
        page = status.found_on or "a page that these folders do not name"
        yield "Found", f"{_local(story.found_at)}on {page}, at depth {status.depth}"
    else:
        yield "Found", f"{_local(story.found_at)}as a seed"
    if story.link_text:
        yield "Link text", story.link_text
    if story.visited_at and status.state != "skipped":
        yield "Visited", _local(story.visited_at).strip()
    yield "Score", f"{status.score:.4g}"
    if status.duplicate_of:
        yield "Copy of", status.duplicate_of
    if status.similar_to:
        yield "Similar to", status.similar_to
    for finding in found:
        yield finding.kind.capitalize(), finding.text
        yield "", f"{finding.evidence}; {finding.saved:,} URL{'s' * (finding.saved != 1)} saved"
        if finding.example:
            yield "", f"such as {' and '.join(finding.example)}"
    if remedy := _REMEDIES.get(status.reason or status.state):
        yield "To fetch", remedy
