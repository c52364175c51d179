"""``python with_crawlee.py SEED CONNECTIONS``: Crawlee's fastest HTML crawler, with its queue and items in memory."""

import asyncio
import sys
from urllib.parse import urlsplit

from crawlee import ConcurrencySettings
from crawlee.crawlers import ParselCrawler
from crawlee.http_clients import ImpitHttpClient
from crawlee.storage_clients import MemoryStorageClient


async def crawl(seed: str, connections: int) -> None:
    # Its default client connects in Rust, unseen by the tests' guard. So it follows no redirect, and each URL is
    # checked before it is sent.
    origin = f"http://127.0.0.1:{urlsplit(seed).port}/"
    crawler = ParselCrawler(
        http_client=ImpitHttpClient(follow_redirects=False),
        storage_client=MemoryStorageClient(),
        concurrency_settings=ConcurrencySettings(connections, connections, desired_concurrency=connections),
        configure_logging=False,
    )

    @crawler.pre_navigation_hook
    async def stay_on_the_site(context) -> None:
        if not context.request.url.startswith(origin):
            raise ValueError(f"{context.request.url} is not on {origin}")

    @crawler.router.default_handler
    async def parse_page(context) -> None:
        await context.push_data({"url": context.request.url, "title": context.selector.css("title::text").get()})
        await context.enqueue_links(strategy="same-origin")

    await crawler.run([seed])


if __name__ == "__main__":
    asyncio.run(crawl(sys.argv[1], int(sys.argv[2])))
