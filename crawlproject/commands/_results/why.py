"""``scrapy results why``."""

import argparse
from collections.abc import Iterator
from dataclasses import asdict
from datetime import datetime

from crawlproject.commands import _moments, _rows
from crawlproject.dedup.causes import findings
from crawlproject.formats.urls import redact
from crawlproject.linkcheck.folders import is_check
from crawlproject.results import Finding, UrlStatus, pages
from crawlproject.results.known import KnownUrls
from crawlproject.results.nearest import nearest
from crawlproject.results.source import Source, opened
from crawlproject.results.why import Explanation, UrlExplainer, names_site
from crawlproject.storage.folder import has_workers
from crawlproject.wording import counted

SUMMARY = "Tell what became of a URL, and why."

_EXEMPT = "Match it with CRAWL_DUPLICATES_EXEMPT or set CRAWL_DUPLICATES=False, and {again}."
_REMEDIES = {
    "queued": "Resume the crawl. CRAWL_BOOST moves it up, and a seed goes first.",
    "media file": "Give it as a seed, and {again}.",
    "nofollow": "Give it as a seed or set CRAWL_OBEY_NOFOLLOW=False, and {again}.",
    "URL rule": _EXEMPT,
    "parked": _EXEMPT,
    "erased": "Repeat the erase command with --lift, and {again}.",
    "action link": "If it is only a page, match it with CRAWL_DUPLICATES_EXEMPT, and {again}.",
    "out of scope": "Widen CRAWL_SCOPE, and {again}.",
    "denied": "Change CRAWL_DENY, and {again}.",
    "not allowed": "Change CRAWL_ALLOW, and {again}.",
    "too deep": "Raise DEPTH_LIMIT, and {again}.",
    "private address": "Name its network in CRAWL_ALLOW_NETWORKS, and {again}.",
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL")


def run(opts: argparse.Namespace) -> None:
    with opened(opts.folders) as source:
        store, known = source.store, KnownUrls(source)
        explainer = UrlExplainer(store, known.table)
        if (url_id := known.find(opts.url)) is not None:
            status = known.status(url_id, store.url(url_id))
            found, explanation = list(findings(store.dedup_tables, url_id)), explainer.explain(url_id, status.detail)
            row = asdict(status) | asdict(explanation) | {"rules": [asdict(finding) for finding in found]}
            lines = list(_lines(status, explanation, found))
            if (page := next(pages.known(source, [url_id]), None)) and page.absence:
                lines.append(("Left out", f"of exports and search: {page.absence}"))
            if remedy := _remedy(status, explanation.cause, source):
                lines.append(("To fetch", remedy))
        else:
            url = redact(opts.url)
            near = nearest(url, store.urls(), 5)
            row = {"url": url, "state": "unknown", "nearest": near}
            lines = [("URL", url), ("State", "unknown: it is no seed, and no fetched page links to it")]
            if denial := explainer.denial(url):
                lines.append(("Besides", denial))
            lines += [("" if n else "Nearest", text) for n, text in enumerate(near)]
    if opts.format == "text":
        _rows.print_lines(f"{title:<10} {value}" for title, value in lines)
    else:
        _rows.print_rows([row], opts.format)


def _remedy(status: UrlStatus, cause: str, source: Source) -> str:
    if status.reason == "erased" and has_workers(source.store.notes()):
        return "Start a new crawl: workers cannot use a folder again after an erase."
    is_ended_check = is_check(source.store) and source.store.meta()["ended"]
    if is_ended_check and status.state == "queued":
        return "Remove that cause, and run the check again: it starts over."
    again = "run the check again" if is_ended_check else "resume the crawl"
    if status.state == "skipped" and names_site(cause):
        return f"Change that in the site's settings, and {again}."
    return _REMEDIES.get(status.reason or status.state, "").format(again=again)


def _local(moment: datetime | None) -> str:
    return f"{_moments.shown(moment)} " if moment else ""


def _lines(status: UrlStatus, explanation: Explanation, found: list[Finding]) -> Iterator[tuple[str, str]]:
    yield "URL", status.url
    http = f"HTTP {status.status}" if status.status else ""
    facts = ", ".join(dict.fromkeys(filter(None, (status.reason, status.detail, http))))
    yield "State", f"{status.state}: {facts}" if facts else status.state
    if explanation.cause:
        yield "Because", explanation.cause
    if status.found_on or status.depth:
        page = status.found_on or "a page that these folders do not name"
        yield "Found", f"{_local(explanation.found_at)}on {page}, at depth {status.depth}"
    else:
        yield "Found", f"{_local(explanation.found_at)}as a seed"
    if explanation.link_text:
        yield "Link text", explanation.link_text
    if explanation.visited_at and status.state != "skipped":
        yield "Visited", _local(explanation.visited_at).strip()
    yield "Score", f"{status.score:.4g}"
    if status.duplicate_of:
        yield "Copy of", status.duplicate_of
    if status.similar_to:
        yield "Similar to", status.similar_to
    for finding in found:
        yield finding.kind.capitalize(), finding.text
        yield "", f"{finding.evidence}; {counted(finding.saved, 'URL')} saved"
        if finding.example:
            yield "", f"such as {' and '.join(finding.example)}"
