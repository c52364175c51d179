"""Each host's share of a crawl, and how fast it may be asked."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from crawlproject.formats import urls
from crawlproject.model import Reason
from crawlproject.results.survey import Survey
from strategies import politeness


@dataclass(frozen=True)
class HostStatus:
    host: str
    """A politeness key: a host name, or the domain, address or download slot that several share."""
    pages: int
    queued: int
    errors: int
    forbidden: int
    """URLs that its robots.txt keeps from us."""
    gap: float | None
    """Seconds between requests; ``None`` if the folder doesn't hold the settings."""
    gap_reason: str
    response_time: float | None
    """Of its latest response."""
    paused_until: datetime | None
    trouble: str
    """Why it last paused, unless it has answered properly since."""


def hosts(survey: Survey, limit: int | None = None) -> tuple[int, Iterator[HostStatus]]:
    """How many hosts the crawl has asked or is to ask, and those hosts: any in trouble first, then the largest."""
    saved, site_ids = survey.store.load(), survey.table.site[: survey.size]
    states = dict(saved.hosts)
    masks = survey.fetched, survey.queued, survey.faulty, survey.reason == Reason.ROBOTS_TXT
    size = int(site_ids.max(initial=0)) + 1
    by_site = np.stack([np.bincount(site_ids[mask], minlength=size) for mask in masks], axis=1).tolist()
    counts: dict[str, list[int]] = {}
    pauses = {key: (state["paused_until"], state["trouble"]) for key, state in states.items() if state.get("trouble")}
    asked = set(np.unique(site_ids[survey.status > 0]).tolist())  # if only for a redirect, or to check a link
    for number, (site, own) in enumerate(zip(saved.sites, by_site, strict=False)):
        if any(own) or number in asked:
            key = _key(site, survey.settings.get("politeness_key"), states)
            counts[key] = [a + b for a, b in zip(counts[key], own, strict=True)] if key in counts else own
            if site.get("trouble"):
                pauses[key] = max(pauses.get(key, (0.0, "")), (site["paused_until"], site["trouble"]))

    def status(key: str) -> HostStatus:
        state, (until, trouble) = states.get(key, {}), pauses.get(key, (0.0, ""))
        pages, queued, errors, forbidden = counts[key]
        gap, why = _gap(survey.settings, state)
        paused = datetime.fromtimestamp(until, UTC) if until > time.time() else None
        response_time = state.get("response_time") or None
        return HostStatus(key, pages, queued, errors, forbidden, gap, why, response_time, paused, trouble)

    order = sorted(counts, key=lambda key: (key not in pauses, -counts[key][0], -counts[key][1], key))
    return len(order), map(status, order[:limit])


def _key(site: dict[str, Any], kind: str | None, known: dict[str, Any]) -> str:
    """As the frontier makes it. In a folder without its settings, the stored hosts show which kind it was."""
    if site["slot"] is not None:
        return str(site["slot"])
    name, address = urls.hostname(site["origin"]) if site["origin"] else "", site.get("address")
    if address and (kind == "ip" or (kind is None and address in known and name not in known)):
        return str(address)
    if name and (kind == "domain" or (kind is None and name not in known)):
        domain = urls.registered_domain(name)
        return domain if kind or domain in known else name
    return name


def _gap(settings: dict[str, Any], state: dict[str, Any]) -> tuple[float | None, str]:
    delay, factor = settings.get("delay") or 0.0, settings.get("delay_factor") or 0.0
    asked = max((state.get("crawl_delays") or {}).values(), default=0.0)
    gap = politeness.gap(delay, asked, factor, state.get("response_time", 0.0))
    if asked and gap == asked:
        return gap, "Crawl-delay in robots.txt"
    if "delay" not in settings:
        return None, "not recorded"
    if gap > delay:
        return gap, f"{factor:g} x its response time"
    return gap, "DOWNLOAD_DELAY" if gap else "no delay is set"
