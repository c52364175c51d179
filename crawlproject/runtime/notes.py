"""Records a command's settings in its folder, and warns of those that differ from the last command's."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

from scrapy.crawler import Crawler

from crawlproject.frontier.run import CurrentRun
from crawlproject.model import Mode, Render
from crawlproject.options import Options

logger = logging.getLogger(__name__)

_MAX_NAMED = 5
_SCOPE_SETTINGS = ("CRAWL_SCOPE", "CRAWL_ALLOW", "CRAWL_DENY", "DEPTH_LIMIT")


def record_settings(crawler: Crawler, options: Options, run: CurrentRun) -> None:
    """Record in the folder the settings that its readers need, and warn of what a resumed crawl loses."""
    assert crawler.spider is not None
    _warn_of_unlisted(run.notes.get("settings", {}).get("sites", ()), options)
    _warn_of_rendering(run.notes.get("settings"), options)
    run.notes |= {"spider": crawler.spider.name, "ignore": options.revisits.ignore, "settings": options.summary()}
    if options.profile.checks_links:
        run.notes |= {"ignored_links": options.ignored_links, "checks_offsite": options.frontier.scope.checks_off_site}
    scope = {name: str(crawler.settings[name] or "") for name in _SCOPE_SETTINGS}
    if run.mode == Mode.RETRY:
        scope["CRAWL_ALLOW"] = run.notes.get("scope", {}).get("CRAWL_ALLOW", "")
    for setting, before in run.notes.get("scope", scope).items():
        if before and not scope[setting]:
            logger.warning("%s was %s last time. It is not given now, so it no longer applies.", setting, before)
    run.notes["scope"] = scope


def _warn_of_rendering(before: Mapping[str, Any] | None, options: Options) -> None:
    if not before:
        return
    modes = [before.get("render"), *(site.get("render") for site in before.get("sites", ()))]
    has_rendered = Render.AUTO in modes or Render.ALWAYS in modes
    if has_rendered and not options.renders:
        logger.warning(
            "Pages were rendered last time, and CRAWL_RENDER is not given now. One that is empty without its scripts "
            "keeps its rendered copy. Any other that is visited again loses what its scripts had added."
        )
    elif options.renders and not has_rendered and options.frontier.mode == Mode.CONTINUE:
        logger.warning("The pages that were fetched without CRAWL_RENDER are rendered only by a refresh.")


def _warn_of_unlisted(before: Iterable[Mapping[str, Any]], options: Options) -> None:
    if unlisted := [site["seeds"][0] for site in before if not options.sites.of(site["seeds"][0])]:
        logger.warning(
            "CRAWL_SITES no longer lists %s%s. The folder keeps the seeds, which now have the crawl-wide settings.",
            ", ".join(unlisted[:_MAX_NAMED]),
            f" and {len(unlisted) - _MAX_NAMED:,} more" if len(unlisted) > _MAX_NAMED else "",
        )
