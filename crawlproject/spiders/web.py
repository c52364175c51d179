"""The ``web`` spider: follows links from seeds, and yields one item for each page."""

import logging
import re
import time
from collections.abc import AsyncIterator, Iterator
from inspect import isawaitable
from itertools import chain, count
from pathlib import Path
from typing import Any, ClassVar, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import StopDownload
from scrapy.http import Headers, Response
from scrapy.settings import BaseSettings
from scrapy.utils.asyncgen import as_async_generator
from scrapy.utils.asyncio import run_in_thread
from scrapy.utils.spider import iterate_spider_output
from twisted.python.failure import Failure

from crawlproject._compat import speedups
from crawlproject._compat.backports import sleep
from crawlproject.addon import Addon
from crawlproject.download import addresses
from crawlproject.formats import documents, seeds, sitemaps, urls
from crawlproject.formats.seeds import BadSeed, SeedError
from crawlproject.frontier.leases import Lease
from crawlproject.items import Page
from crawlproject.model import NEEDS_SCRIPTS, NO_PARENT, Change, CrawlError, Kind, Mode, Reason, State
from crawlproject.options import is_shared
from crawlproject.pipelines import LinkGraphPipeline, PagePipeline
from crawlproject.runtime.assembly import crawl_of
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.headers import BrowserHeaders
from crawlproject.runtime.spider import FrontierSpider

logger = logging.getLogger(__name__)

MEDIA_TYPE = re.compile(
    r"\s*(?:video/|audio/|multipart/x-mixed-replace|text/event-stream|application/(?:zip|x-tar|x-7z|x-rar|vnd\.rar"
    r"|x-bzip|x-xz|x-iso9660|x-apple-diskimage|x-msdownload|java-archive|vnd\.android|vnd\.debian|ogg))",
    re.IGNORECASE,
)
# An Office file is a ZIP file, and some servers call any download a program.
_MAY_BE_DOCUMENT = re.compile(r"\s*application/(?:zip|x-msdownload)", re.IGNORECASE)
SEEDS_AT_ONCE = 500
MAX_BAD_SEEDS_SHOWN = 100


class WebSpider(FrontierSpider):
    """``scrapy crawl web -a seeds=https://example.org/``"""

    name = "web"

    seeds: str = ""
    """URLs separated by commas, or a file of them. A folder that holds a crawl needs none."""

    request_meta: ClassVar[dict[str, Any]] = {}
    """Added to the ``meta`` of each request for a page, such as ``{"playwright": True}``."""

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        super().update_settings(settings)
        for name, component, order in (("ADDONS", Addon, 100), ("ITEM_PIPELINES", PagePipeline, 10)):
            settings.setdefault_in_component_priority_dict(name, component, order)
            # `scrapy crawl` merges the project's settings a second time, and they win at an equal priority.
            settings.set(name, settings.getdict(name), (settings.getpriority(name) or 0) + 1)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        spider._seeds = spider._read_seeds()
        if isinstance(domains := kwargs.get("allowed_domains"), str):  # Scrapy would take each letter for a domain
            vars(spider)["allowed_domains"] = domains.replace(",", " ").split()
        needs_crawl = str(crawler.settings["CRAWL_MODE"]).strip().lower() in (Mode.REFRESH, Mode.RETRY)
        is_worker = is_shared(crawler.settings)  # whose crawl is in Redis, even if its folder is new
        if not crawler.settings["CRAWL_DIR"] and not crawler.settings["JOBDIR"] and (is_worker or not needs_crawl):
            has_seeds = spider.seeds or spider.start_urls or type(spider).start is not WebSpider.start
            if not has_seeds and not is_worker and not crawler.settings["CRAWL_SITES"]:
                raise CrawlError(_NO_SEEDS)
            crawler.settings.set("CRAWL_DIR", str(new_folder(spider.name)), "cmdline")
        speedups.spare_imports(crawler.settings)
        crawler.signals.connect(spider._open, signals.spider_opened)
        crawler.signals.connect(spider._headers_received, signals.headers_received)
        return spider

    _seeds: Iterator[str | BadSeed]

    def _read_seeds(self) -> Iterator[str | BadSeed]:
        source = self.seeds or self.start_urls
        if not source:
            return iter(())
        try:
            return seeds.read(source)
        except SeedError as error:
            raise CrawlError(str(error)) from error

    def _open(self) -> None:
        crawl = self._crawl = crawl_of(self.crawler)
        with crawl.guard:
            if (links := self.crawler.get_item_pipeline(LinkGraphPipeline)) is None:
                raise CrawlError(f"The {self.name} spider cannot follow links without LinkGraphPipeline.")
            links.attach(crawl)
            self._browser_headers = BrowserHeaders(crawl.frontier.table, crawl.store, self.settings)
            addresses.guard(self.crawler, crawl.engine, crawl.frontier.scope.may_connect)
            speedups.take(self.crawler, self._yields_only_items)

    def _yields_only_items(self, request: Request) -> bool:
        is_unchanged = getattr(self.parse, "__func__", None) is WebSpider.parse
        return is_unchanged and request.callback == self._fetched and "handle_httpstatus_all" in request.meta

    async def start(self) -> AsyncIterator[Any]:
        crawl, bad = self._crawl, 0
        listed = (seed for site in crawl.options.sites for seed in site.seeds)
        with crawl.guard:
            try:
                for number, seed in enumerate(chain(listed, self._seeds), 1):
                    if not isinstance(seed, BadSeed):
                        self._add_seed(seed)
                    elif (bad := bad + 1) <= MAX_BAD_SEEDS_SHOWN:
                        self.logger.warning("Seeds, line %d: %s: %s", seed.line, seed.reason, seed.text)
                    if number % SEEDS_AT_ONCE == 0:
                        crawl.engine.wake()
                        await sleep(0)
            except SeedError as error:
                raise CrawlError(str(error)) from error
            if bad > MAX_BAD_SEEDS_SHOWN:
                self.logger.warning("Seeds: %d more bad lines.", bad - MAX_BAD_SEEDS_SHOWN)
            if not crawl.frontier.table.size and not await crawl.coordinator.finds_work():
                raise CrawlError("None of the seeds is a web address." if bad else _NO_SEEDS)
            crawl.frontier.catch_up()  # the first pages may have linked to the sites of later seeds
        crawl.committer.commit()
        return
        yield

    def _add_seed(self, seed: str) -> None:
        url = self._crawl.reader.address_of(seed)
        self._crawl.credentials.add(seed, urls.origin(url))
        self._crawl.frontier.intake.add_seed(url)

    def _is_read(self, request: Request) -> bool:
        if request.callback in (self._fetched, self._fetched_own):
            return True
        return request.method == "GET" and request.callback in (None, self.parse)

    def _request_for(self, lease: Lease, own: Request | None) -> Request:
        if own is None:
            return self._new_request(lease)
        if own.callback != self._fetched and self._is_read(own):
            own.callback, own.errback = self._fetched_own, own.errback or self._failed
            for name, value in self.request_meta.items():
                own.meta.setdefault(name, value)
        return own

    def _new_request(self, lease: Lease) -> Request:
        # Redirects come to the spider, to be resolved as a browser would and judged like links.
        meta = {"verbatim_url": True, "dont_redirect": True, "handle_httpstatus_all": True}
        own: dict[str, Any] = {"depth": self._crawl.frontier.table.depth.item(lease.id)}
        if lease.kind == Kind.PAGE:
            own |= self.request_meta
        elif lease.kind == Kind.SITEMAP:
            own["download_maxsize"] = sitemaps.MAX_SIZE * 2
            own["dont_retry"] = lease.is_guess  # so its failure cannot pause the site either
        url = self._crawl.frontier.redirects.spelling(lease.id) or lease.url.partition("#")[0]
        request = Request(url, self._fetched, errback=self._failed, meta=meta | own)
        self._browser_headers.add(request, lease)
        self._crawl.credentials.authorise(request)
        return request

    def _found_on(self, lease: Lease) -> str | None:
        parent = self._crawl.frontier.table.parent.item(lease.id)
        return None if parent == NO_PARENT else self._crawl.store.url(parent)

    def _headers_received(self, headers: Headers, request: Request) -> None:
        attempt = self._crawl.attempts.get(request)
        is_ours = attempt and attempt.lease.kind == Kind.PAGE and request.callback == self._fetched
        if is_ours and _is_media(headers, request.url):
            raise StopDownload(fail=False)

    def _attempt_of(self, response: Response) -> Attempt:
        attempt = self._crawl.attempt_behind(response)
        assert attempt is not None
        return attempt

    async def _fetched(self, response: Response) -> AsyncIterator[Any]:
        """Yield the items of a URL that the frontier has chosen."""
        attempt = self._attempt_of(response)
        await self._read_sitemap(attempt)
        if item := self._item(attempt):
            yield item
        # After a stop, an unchanged page may have to make again the requests that could not be stored.
        is_wanted = item or (attempt.lease.kind == Kind.PAGE and attempt.visit.is_page and not attempt.is_revisit)
        if is_wanted and 200 <= (attempt.visit.status or 0) < 300 and not attempt.visit.reason:
            async for output in _outputs(self.parse(response)):
                yield output

    async def _fetched_own(self, response: Response, **kwargs: Any) -> AsyncIterator[Any]:
        """Yield the items of a request that a subclass has made for ``parse``."""
        attempt = self._attempt_of(response)
        await self._read_sitemap(attempt)
        if item := self._item(attempt):
            yield item
        async for output in _outputs(self.parse(response, **kwargs)):
            yield output

    async def _read_sitemap(self, attempt: Attempt) -> None:
        """Parse a sitemap in a thread, since a large one takes a second."""
        if attempt.is_sitemap and attempt.document:
            attempt.sitemap = await run_in_thread(sitemaps.parse, attempt.document.body, attempt.document.url)
            attempt.visit.detail = attempt.sitemap.problem
            if attempt.sitemap.problem:
                logger.info("Sitemap %s: %s", attempt.document.url, attempt.sitemap.problem)

    def parse(self, response: Response, **kwargs: Any) -> Any:
        """Override it to yield your own items from each page that was fetched whole. Links are followed anyway.

        It may yield requests too, and each URL is still fetched once. A GET without a callback is a page like any
        other. A request for one of the page's links goes to its callback in place of this method, and makes no page
        item. Any other, such as a login, goes only to its callback, and its links are not followed.
        """

    def _failed(self, failure: Failure) -> Iterator[Any]:
        attempt = self._crawl.attempts[failure.request]  # type: ignore[attr-defined]
        if attempt.visit.state == State.FAILED and not attempt.lease.is_guess:
            self.logger.warning("Failed: %s (%s)", attempt.lease.url, attempt.visit.detail)
        is_fetched = attempt.visit.state == State.FAILED or attempt.document  # such as a subclass's own 404
        if is_fetched and (item := self._item(attempt)):
            yield item

    def _item(self, attempt: Attempt) -> Page | None:
        """Return the item for a page. A refresh, a watch or a retry has items only for what is new, changed or gone."""
        lease, visit = attempt.lease, attempt.visit
        is_news = visit.change in (Change.NEW, Change.CHANGED, Change.GONE)
        is_fetched = not attempt.is_not_modified and visit.reason != Reason.REDIRECTED
        is_item = is_news or (is_fetched and not self._crawl.frontier.run.revisits)
        if lease.kind != Kind.PAGE or not visit.is_page or not is_item:
            return None
        is_redirect = visit.reason == Reason.REDIRECTED
        return Page(
            url=lease.url,
            status=visit.status,
            title=visit.title,
            content_type=visit.content_type.partition(";")[0].strip().lower(),
            size=visit.size,
            depth=self._crawl.frontier.table.depth.item(lease.id),
            found_on=self._found_on(lease),
            fetched_at=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()),
            noindex="noindex" in visit.robots,
            error=None if is_redirect or visit.detail == NEEDS_SCRIPTS else visit.detail or None,
            duplicate_of=attempt.duplicate_of,
            similar_to=attempt.similar_to,
            change=visit.change.name.lower() if is_news else None,
            redirects_to=visit.detail if is_redirect else None,
        )


async def _outputs(result: Any) -> AsyncIterator[Any]:
    """Yield what a callback has returned, in any of the forms that Scrapy accepts."""
    async for output in as_async_generator(iterate_spider_output(await result if isawaitable(result) else result)):
        yield output


_NO_SEEDS = "Nothing to crawl. Give URLs or a file of them, as in: -a seeds=https://example.org/"


def new_folder(spider: str) -> Path:
    stem = time.strftime(f"{spider}-%Y%m%d-%H%M%S")
    for number in count(1):
        path = Path("crawls", stem if number == 1 else f"{stem}-{number}")
        try:
            path.mkdir(parents=True)
        except FileExistsError:
            if path.parent.is_dir():
                continue
        except OSError:
            pass  # opening the folder fails in the same way, and says why
        return path
    raise AssertionError


def _is_media(headers: Headers, url: str) -> bool:
    """Return whether the headers announce a large file that holds no text."""
    content_type, disposition = (
        (headers.get(name) or b"").decode("latin-1") for name in (b"Content-Type", b"Content-Disposition")
    )
    if _MAY_BE_DOCUMENT.match(content_type) and documents.has_document_name(url, disposition):
        return False
    return bool(MEDIA_TYPE.match(content_type))
