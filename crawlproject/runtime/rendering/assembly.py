"""Builds the parts that render pages. Only a crawl that renders imports them."""

from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from scrapy.crawler import Crawler

from crawlproject.download.browser import Browser
from crawlproject.frontier.parts import Parts
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.crawl import Crawl
from crawlproject.runtime.rendering.cache import ResourceCache
from crawlproject.runtime.rendering.gateway import Gateway
from crawlproject.runtime.rendering.identity import PageIdentity
from crawlproject.runtime.rendering.permissions import Permissions
from crawlproject.runtime.rendering.renderer import Renderer
from crawlproject.runtime.rendering.step import RenderStep


def open_browser(crawler: Crawler, resources: ExitStack) -> Browser:
    """Return the browser, which starts with its first page. Raise ``CrawlError`` if none is installed."""
    settings = crawler.settings
    browser = Browser(user_agent=settings["USER_AGENT"] or "", wants_assets=settings.getbool("CRAWL_ASSETS"))
    browser.check()
    resources.callback(browser.close)
    return browser


def with_rendering(crawl: Crawl, parts: Parts, browser: Browser) -> Crawl:
    """Return a crawl that has rendering as its first step."""
    stats = crawl.crawler.stats
    renderer = Renderer(browser, build_gateway(crawl), crawl.sessions, stats)
    step = RenderStep(
        renderer,
        crawl.options,
        parts,
        crawl.store,
        crawl.archive,
        crawl.sessions,
        crawl.components,
        crawl.secrets,
        crawl.engine,
        stats,
    )
    return replace(crawl, steps=[step, *crawl.steps], render_probe=step.render_probe)


def build_gateway(crawl: Crawl) -> Gateway:
    crawler, engine, frontier, options = crawl.crawler, crawl.engine, crawl.frontier, crawl.options

    def may_send(page: Attempt) -> bool:
        return crawl.coordinator.may_send(page.lease if page.request in crawl.attempts else None)  # a probe has none

    return Gateway(
        crawler=crawler,
        engine=engine,
        hosts=frontier.hosts,
        permissions=Permissions(
            crawler, engine, frontier.scope, crawl.erased, crawl.sessions, wants_assets=options.assets
        ),
        cache=ResourceCache(frontier.clock),
        identity_of=partial(PageIdentity, crawler, crawl.side_requests, options.sites, crawl.sessions),
        may_send=may_send,
    )
