"""Logs a visit, and keeps what it says of when to come back."""

from __future__ import annotations

from typing import TYPE_CHECKING

from crawlproject.formats import urls
from crawlproject.frontier.store import StoredLinks
from crawlproject.model import Change, Kind, Lease, Via, Visit
from crawlproject.storage.page_states import Standing

if TYPE_CHECKING:
    from crawlproject.frontier.core import Frontier


def record(frontier: Frontier, lease: Lease, visit: Visit, stored: list[StoredLinks]) -> None:
    found, copy = visit.change, visit.copy
    is_still_absent = copy and copy.standing != Standing.PRESENT and found == Change.UNCHANGED
    if lease.kind != Kind.PAGE or not visit.is_page or is_still_absent:
        visit.change = Change.NONE  # only pages are reported
    number = frontier.store.add_visit(lease.id, frontier.run, frontier.clock(), visit, stored)
    visit.change = found
    if copy:
        if found and copy.standing == Standing.PRESENT:
            copy.visit = number
        frontier.memory.visited(lease.id, lease.site, frontier.run, visit, copy)
    _take_hints(frontier, lease.id, visit, stored)


def _take_hints(frontier: Frontier, url_id: int, visit: Visit, stored: list[StoredLinks]) -> None:
    memory, dated = frontier.memory, []
    for links in visit.links:
        if links.dates:
            dated += memory.listed(frontier.intake.index.find(list(map(urls.key, links.urls))), links.dates)
    if revisits := frontier.revisits:
        revisits.visited(url_id)
        revisits.listed(dated)
        revisits.has_news |= memory.trust_changed
        memory.trust_changed = False
        for via, ids, _ in stored:
            if via == Via.SITEMAP:
                revisits.found_sitemaps(ids)
