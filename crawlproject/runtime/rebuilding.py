"""Builds the frontier and the steps of a crawl without Scrapy's engine, for a rebuild."""

import re
from collections.abc import Sequence
from dataclasses import replace
from random import Random

from scrapy import Request
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.utils.request import fingerprint
from xxhash import xxh3_64_intdigest

from crawlproject.frontier.parts import LoadedState, Parts
from crawlproject.maintenance.rebuild import Session
from crawlproject.maintenance.replay import Crawler
from crawlproject.maintenance.survey import key_of
from crawlproject.model import CrawlError
from crawlproject.options import Options
from crawlproject.options.profile import OTHER, WEB, SpiderProfile
from crawlproject.runtime import features, warcinfo
from crawlproject.runtime.robots import RobotsCache
from crawlproject.steps.links import LinkRecorder
from crawlproject.storage import denials
from strategies import Context

# The archive gives the order. The next crawl scores the graph anew with its own strategy.
_FIXED = {
    "CRAWL_STRATEGY": "bfs",
    "CRAWL_COVERAGE": 0,
    "CRAWL_ACCEPT_AFTER": 0,  # what was archived has been believed
    "CRAWL_MODE": "continue",
    "CRAWL_BACKEND": "embedded",
    "CRAWL_MAX_PAGES": 0,
    "CRAWL_MAX_PAGES_PER_HOST": 0,
}


def build_crawler(
    settings: BaseSettings, profile: SpiderProfile, session: Session, *, denied: Sequence[re.Pattern[str]] = ()
) -> Crawler:
    """``profile`` and the project's ``settings`` stand in for what the archive doesn't say. ``-s`` outranks both.

    ``denied`` are the patterns of the folder's orders, which are not in the archive.
    """
    info, store = session.info, session.store
    if info:
        profile = WEB if info.follows_links else OTHER
    if profile.checks_links or (info and "ignored_links" in info.notes):
        raise CrawlError("A link check cannot be rebuilt, and starts over each time anyway. Choose another CRAWL_DIR.")
    settings = settings.copy()
    settings.frozen = False
    settings.setdict(_FIXED, SETTINGS_PRIORITIES["cmdline"] + 1)
    if info:
        for name in warcinfo.reading_settings(Options.read(settings, profile)).keys() & info.settings.keys():
            settings.set(name, info.settings[name], "spider")
        settings.set("CRAWL_SITES", info.notes.get("settings", {}).get("sites", []), "spider")
    options = Options.read(settings, profile)

    state = LoadedState(store, replace(options.frontier, mode=session.mode), session.clock, session.run)
    state.run.notes |= info.notes if info else {"ignore": options.revisits.ignore}
    denials.note_ordered(state.run.notes, denied)
    parts = Parts(state, options.strategy(Context(random=Random(0))))
    built = features.plug_in(options, parts, store, session.archive, None)
    robots = RobotsCache(store, session.run, session.clock)

    def keep_robots(origin: str, body: bytes) -> None:
        robots.put(origin, body)
        robots.use(origin)  # else the next run would go by it

    if not profile.follows_links:
        return Crawler(built.frontier, built.steps, None, _fingerprint, options.retry_codes, keep_robots)
    links = LinkRecorder(built.reader, lambda origin: robots.rules(origin, options.robots_agent).sitemaps)
    return Crawler(built.frontier, built.steps, links, _address_key, options.retry_codes, keep_robots)


def _address_key(method: str, url: str) -> int:
    return key_of(url) if method == "GET" else _fingerprint(method, url)


def _fingerprint(method: str, url: str) -> int:
    return xxh3_64_intdigest(fingerprint(Request(url, method=method)))
