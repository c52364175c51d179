"""Suggests what to do next with a crawl, and the command for it."""

import json
import shlex
from pathlib import Path
from typing import Any

import numpy as np

from crawlproject import hints
from crawlproject.linkcheck.folders import is_check
from crawlproject.model import PASSING_REASONS, Mode, State
from crawlproject.results.overview import Overview
from crawlproject.results.survey import Survey
from crawlproject.storage import folder, private_redis, remembered

_OTHER_SETTINGS = ", with any other settings that it had"
_SETTINGS = {
    "strategy": ("CRAWL_STRATEGY", "auto"),
    "scope": ("CRAWL_SCOPE", "domain"),
    "allow": ("CRAWL_ALLOW", None),
    "deny": ("CRAWL_DENY", None),
    "max_depth": ("DEPTH_LIMIT", 0),
    "max_pages": ("CRAWL_MAX_PAGES", 0),
    "max_pages_per_host": ("CRAWL_MAX_PAGES_PER_HOST", 0),
    "delay": ("DOWNLOAD_DELAY", 1),
    "politeness_key": ("CRAWL_POLITENESS_KEY", "host"),
    "checks_offsite": ("CRAWL_CHECK_OFFSITE", True),
    "check_map": ("CRAWL_CHECK_MAP", None),
    "ignored_links": ("CRAWL_CHECK_IGNORE", None),
}


def next_step(survey: Survey, found: Overview, places: list[str]) -> tuple[str, str]:
    """Return advice, and a command for it that names the folders as ``places``."""
    if found.state in ("running", "open"):
        return "See which hosts it is waiting for", hints.question("hosts", *places)
    if is_check(survey.store) and survey.meta.get("ended"):  # crawling again would start it over
        return "List what it found", hints.question("broken", *places)
    if not survey.size:
        advice, mode = "Give it a seed", Mode.CONTINUE
    elif found.state != "finished":
        advice, mode = f"Go on{_OTHER_SETTINGS}", survey.meta.get("mode", Mode.CONTINUE)
        if mode == Mode.RETRY and survey.store.runs()[-1].reason == "finished":
            mode = Mode.CONTINUE
    elif np.isin(survey.reason[survey.state == State.FAILED], PASSING_REASONS).any():
        advice, mode = "Try the failed pages again", Mode.CONTINUE
    elif not (survey.fetched & ~survey.faulty).any():
        return "Ask what became of the seed", hints.question("why", *places, survey.store.url(0))
    else:
        advice, mode = "Later, look for changes", Mode.REFRESH
    has_workers = folder.has_workers(survey.notes)
    if len(places) > 1 and not has_workers:
        return "Ask about each crawl on its own", hints.question("status", places[0])
    place = Path(places[0])
    if has_workers and place.name.startswith(folder.WORKER):
        place = place.parent
    spider = survey.notes.get("spider", "web")
    if (
        remembered.exists(place)
        or private_redis.exists(place)
        or (hints.is_console() and spider == "web" and not has_workers)
    ):
        words = [*hints.console_words(mode, place), *(() if survey.size else ("URL",))]
        return advice.removesuffix(_OTHER_SETTINGS), shlex.join(words)
    words = ["scrapy", "crawl", spider, *(() if survey.size else ("-a", "seeds=URL"))]
    for name, value in ({"CRAWL_DIR": place} | _repeated(survey, mode, has_workers)).items():
        words += ["-s", f"{name}={value}"]
    return advice + (" (each worker needs its REDIS_URL)" if has_workers else ""), shlex.join(words)


def _repeated(survey: Survey, mode: str, has_workers: bool) -> dict[str, Any]:
    """Return the settings to give again. Without them, ``scrapy crawl`` would leave the crawl's scope."""
    found: dict[str, Any] = {"CRAWL_BACKEND": "redis"} if has_workers else {}
    if mode != Mode.CONTINUE:
        found["CRAWL_MODE"] = mode
    if "sites" in survey.settings:
        found["CRAWL_SITES"] = "..."  # the notes lack their logins
    known = survey.notes | survey.settings
    for key, (name, default) in _SETTINGS.items():
        if (value := known.get(key)) not in (None, "", [], default):
            if isinstance(value, list):
                value = value[0] if len(value) == 1 else json.dumps(value)
            found[name] = value
    return found
