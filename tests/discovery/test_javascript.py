"""With scrapy-playwright and Chromium."""

import json

import pytest

from crawlproject.spiders.web import WebSpider
from tests.discovery.support import known, ok
from tests.support.server import redirect

HANDLER = "scrapy_playwright.handler.ScrapyPlaywrightDownloadHandler"


class BrowserSpider(WebSpider):
    name = "browser"
    request_meta = {"playwright": True}
    custom_settings = {"DOWNLOAD_HANDLERS": {"http": HANDLER, "https": HANDLER}}


def scripted(*links):
    make = "document.body.append(Object.assign(document.createElement('a'), {href}))"
    return f"<link rel=icon href=data:,><body><script>for (const href of {json.dumps(links)}) {make}</script>"


@pytest.mark.slow
def test_scripted_links_are_crawled_in_our_order_and_the_crawl_resumes(serve, crawl, chromium):
    server = serve({"/robots.txt": "User-agent: *\nDisallow: /private", "/a": scripted("/hub"), "/hub": scripted()})
    server.routes |= {
        "/start": redirect(server.url("/", "new.test")),
        "/": scripted("/a", "/b", "/hub", "/private"),
        "/b": scripted("/é"),
        "/%C3%A9": scripted(),
    }
    options = {
        "spider": BrowserSpider,
        "CRAWL_DIR": crawl.folder,
        "CRAWL_STRATEGY": "backlinks",
        "ROBOTSTXT_OBEY": True,
        "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
        "PLAYWRIGHT_LAUNCH_OPTIONS": chromium,
        "PLAYWRIGHT_DEFAULT_NAVIGATION_TIMEOUT": 80_000,
    }
    first = ok(crawl(server.url("/start", "old.test"), CRAWL_MAX_PAGES=2, **options))
    second = ok(crawl(**options))

    paths = ["/", "/a", "/hub", "/b", "/%C3%A9"]
    assert [item["url"] for item in first.items + second.items] == [server.url(path, "new.test") for path in paths]
    assert server.pages == ["/start", "/", *paths]  # the browser follows a redirect, and then we do
    assert known(second)[server.url("/private", "new.test")].reason == "robots.txt"
