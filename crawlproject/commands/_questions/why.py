"""``scrapy results why``."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

from crawlproject.commands import _rows

if TYPE_CHECKING:
    from crawlproject.results import Finding, UrlStatus

SUMMARY = "Tell what became of a URL, and why."

_EXEMPT = "Match it with CRAWL_DUPLICATES_EXEMPT or set CRAWL_DUPLICATES=False, and resume the crawl."
_REMEDIES = {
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
    from crawlproject.results import open_crawl

    with open_crawl(*opts.folders) as crawl:
        if status := crawl.url(opts.url):
            found = crawl.findings(opts.url)
            row = asdict(status) | {"rules": [asdict(finding) for finding in found]}
            lines = list(_lines(status, found))
        else:
            url = redact(opts.url)
            nearest = crawl.nearest(url)
            row = {"url": url, "state": "unknown", "nearest": nearest}
            lines = [("URL", url), ("State", "unknown: it is no seed, and no fetched page links to it")]
            lines += [("" if n else "Nearest", known) for n, known in enumerate(nearest)]
    if opts.format == "text":
        text = "".join(f"{title:<10} {_rows.printable(value)}\n" for title, value in lines)
        encoding = sys.stdout.encoding or "utf-8"
        sys.stdout.write(text.encode(encoding, "backslashreplace").decode(encoding))
    else:
        _rows.print_rows([row], opts.format)
    return True


def _lines(status: UrlStatus, found: list[Finding]) -> Iterator[tuple[str, str]]:
    yield "URL", status.url
    if status.state == "queued":
        yield "State", "queued: its turn had not come when the run met its budget or was stopped"
    else:
        http = f"HTTP {status.status}" if status.status else ""
        facts = ", ".join(dict.fromkeys(filter(None, (status.reason, status.detail, http))))
        yield "State", f"{status.state}: {facts}" if facts else status.state
    if status.found_on or status.depth:
        yield "Found", f"on {status.found_on or 'a page that these folders do not name'}, at depth {status.depth}"
    else:
        yield "Found", "as a seed"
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
    if remedy := _REMEDIES.get(status.reason):
        yield "To fetch", remedy
