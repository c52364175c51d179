"""Each host's share of a crawl, and how fast it may be asked."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import numpy as np

from crawlproject.frontier.hosts import politeness_key
from crawlproject.model import Reason
from crawlproject.results.survey import Survey
from crawlproject.wording import moment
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
    """The seconds that its latest response took."""
    paused_until: datetime | None
    trouble: str
    """Why it last paused, unless it has answered properly since."""


def hosts(survey: Survey, limit: int | None = None) -> tuple[int, Iterator[HostStatus]]:
    """Return the number of hosts that are fetched or queued, and their rows: those in trouble, then the largest."""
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
            key = host_key(site, survey.settings)
            counts[key] = [a + b for a, b in zip(counts[key], own, strict=True)] if key in counts else own
            if site.get("trouble"):
                pauses[key] = max(pauses.get(key, (0.0, "")), (site["paused_until"], site["trouble"]))

    def status(key: str) -> HostStatus:
        state, (until, trouble) = states.get(key, {}), pauses.get(key, (0.0, ""))
        pages, queued, errors, forbidden = counts[key]
        gap, why = _gap(survey.settings, state)
        paused = moment(until) if until > time.time() else None
        response_time = state.get("response_time") or None
        return HostStatus(key, pages, queued, errors, forbidden, gap, why, response_time, paused, trouble)

    order = sorted(counts, key=lambda key: (key not in pauses, -counts[key][0], -counts[key][1], key))
    return len(order), map(status, order[:limit])


def host_key(site: dict[str, Any], settings: dict[str, Any]) -> str:
    """Return the politeness key of a stored site, as the frontier makes it."""
    return politeness_key(settings.get("politeness_key", ""), site["origin"], site["slot"], site.get("address"))


def _gap(settings: dict[str, Any], state: dict[str, Any]) -> tuple[float | None, str]:
    delay, factor = settings.get("delay") or 0.0, settings.get("delay_factor") or 0.0
    delay = state.get("site_delay", delay)
    asked = max((state.get("crawl_delays") or {}).values(), default=0.0)
    gap = politeness.gap(delay, asked, factor, state.get("response_time", 0.0))
    if asked and gap == asked:
        return gap, "Crawl-delay in robots.txt"
    if "delay" not in settings:
        return None, "not recorded"
    if gap > delay:
        return gap, f"{factor:g} x its response time"
    if delay != settings["delay"]:
        return gap, "its site's delay"
    return gap, "DOWNLOAD_DELAY" if gap else "no delay is set"
