"""Checks the markup of a crawl's pages, and groups the faults that are the same."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass

from crawlproject.formats import html
from crawlproject.formats.markup import MarkupFault, check
from crawlproject.model import CrawlError
from crawlproject.results import pages, responses
from crawlproject.results.source import Source

MAX_GROUPS = 50_000  # Beyond these, faults are told apart only by their code.
MIN_VARIANTS = 5

_NUMBER = re.compile(r"\d+")

Checked = tuple[str, list[MarkupFault]]
"""A page's URL and its faults."""


@dataclass(slots=True)
class Group:
    """The same fault wherever it occurs, with the first place as its example."""

    url: str
    fault: MarkupFault
    pages: int = 0
    occurrences: int = 0
    varies: bool = False
    """Whether some of its messages name another id, attribute or reference than the example's."""


def checked(source: Source, wanted: Iterable[pages.Latest], ignored: Collection[str] = ()) -> Iterator[Checked]:
    """Yield each of these pages that is archived HTML, with its faults, if any."""
    for page in wanted:
        if page.record is None or not html.is_html(page.content_type, b"<html>"):
            continue
        try:
            # A browser has mended the markup of a page that it rendered.
            response = responses.stored(source, source.store.archive_index.rendered_from(page.record) or page.record)
        except CrawlError as error:  # One damaged record must not hide the other pages.
            faults = [MarkupFault("not-checked", f"The page was not checked. {error}", 1, 1, "", "", "unreadable")]
        else:
            content_type = response.headers.get("content-type", page.content_type)
            if not html.is_html(content_type, response.body):
                continue
            faults = check(response.body, content_type)
        yield page.url, [fault for fault in faults if fault.code not in ignored]


def grouped(found: Iterable[Checked]) -> list[Group]:
    """Group equal faults, and return the most widespread first.

    A template's fault moves from line to line and sits beside other text, so neither is compared. What is compared is
    the code, the element with its first class, and the message's subject, all without their numbers.
    """
    groups: dict[tuple[str, str, str], Group] = {}
    for url, faults in found:
        seen = set()
        for fault in faults:
            key = (fault.code, _plain(fault.element), _plain(fault.subject))
            if key not in groups and len(groups) >= MAX_GROUPS:
                key = (fault.code, "*", "*")
            group = groups.get(key) or groups.setdefault(key, Group(url, fault))
            group.pages += key not in seen
            group.occurrences += 1
            group.varies |= fault.subject != group.fault.subject
            seen.add(key)
    return sorted(_without_variants(groups.values()), key=lambda group: (-group.pages, -group.occurrences))


def _plain(text: str) -> str:
    return text if re.fullmatch(r"<?/?h[1-6]>?|U\+\w+", text) else _NUMBER.sub("0", text)


def _without_variants(groups: Iterable[Group]) -> Iterator[Group]:
    """Join the duplicate ids that a template makes from each page's own words."""
    variants: defaultdict[str, list[Group]] = defaultdict(list)
    for group in groups:
        if group.fault.code == "duplicate-id" and group.pages == 1:
            variants[_plain(group.fault.element)].append(group)
        else:
            yield group
    for alike in variants.values():
        if len(alike) < MIN_VARIANTS:
            yield from alike
        else:
            count = len({group.url for group in alike})
            yield Group(alike[0].url, alike[0].fault, count, sum(group.occurrences for group in alike), varies=True)
