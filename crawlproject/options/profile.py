"""How the crawls of our spiders differ from those of other projects' spiders."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class SpiderProfile:
    follows_links: bool
    """Whether we read its pages and choose their links. Scope, depth and duplicates then have defaults of ours."""
    checks_links: bool
    """Whether it asks for every URL that its pages refer to, to find the broken ones."""
    scrubs_archive: bool
    """Whether its URLs may hold secrets. Ours come from pages that are archived anyway, and replay needs them whole."""
    may_be_slow: bool
    """Whether its callbacks and its ``start()`` may take long or never end, so that they are not waited for."""
    shows_progress: bool
    """Whether we show progress. Other projects have their own log level, and Scrapy's lines of progress."""
    limits_cookies: bool = False
    """Whether a followed link's cookies last only for its own redirects, so that it cannot change later pages."""


WEB = SpiderProfile(
    follows_links=True,
    checks_links=False,
    scrubs_archive=False,
    may_be_slow=False,
    shows_progress=True,
    limits_cookies=True,
)
CHECK = SpiderProfile(
    follows_links=True, checks_links=True, scrubs_archive=False, may_be_slow=False, shows_progress=True
)
OTHER = SpiderProfile(
    follows_links=False, checks_links=False, scrubs_archive=True, may_be_slow=True, shows_progress=False
)
