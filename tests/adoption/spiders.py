"""Spiders as other people write them. None of them knows of this package."""

from pathlib import Path
from urllib.parse import urlsplit

import scrapy
from scrapy import FormRequest, Request, signals
from scrapy.dupefilters import RFPDupeFilter
from scrapy.exceptions import DontCloseSpider
from scrapy.http import JsonRequest
from scrapy.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule, SitemapSpider
from scrapy.utils.request import fingerprint


def path(message):
    return "/" + message.url.split("/", 3)[3]


class Base(scrapy.Spider):
    name = "other"
    base = ""
    first = ("/",)

    async def start(self):
        for first in self.first:
            yield Request(self.base + first)

    def parse(self, response):
        yield {"path": path(response)}
        yield from response.follow_all(css="a")

    def leaf(self, response, **arguments):
        yield {"path": path(response), **arguments}


class Rules(CrawlSpider):
    name = "other"
    rules = (
        Rule(LinkExtractor(allow=r"/1\d$"), "teen", cb_kwargs={"kind": "teen"}, follow=True),
        Rule(LinkExtractor(), "other", follow=True),
    )

    def __init__(self, base):
        super().__init__(start_urls=[f"{base}/"])

    def teen(self, response, kind):
        yield {"path": path(response), "kind": kind, "text": response.meta["link_text"]}

    def other(self, response):
        yield {"path": path(response)}


class Sitemaps(SitemapSpider):
    name = "other"

    def __init__(self, base):
        super().__init__(sitemap_urls=[f"{base}/robots.txt"])

    def parse(self, response):
        yield {"path": path(response)}


class Login(Base):
    first = ("/login",)

    def parse(self, response):
        form = {"user": "ann", "password": "open sesame"}
        yield FormRequest(f"{self.base}/login", formdata=form, callback=self.inside, cb_kwargs={"user": "ann"})

    def inside(self, response, user):
        yield from response.follow_all(css="a", callback=self.private, cb_kwargs={"user": user})

    def private(self, response, user):
        yield {"user": user, "status": response.status, "text": response.text}


class Product(scrapy.Item):
    listed = scrapy.Field()
    detail = scrapy.Field()


class ItemInMeta(Base):
    def parse(self, response):
        for number in "123":
            yield response.follow(f"/{number}", self.detail, meta={"item": Product(listed=number)})

    def detail(self, response):
        response.meta["item"]["detail"] = path(response)
        yield response.meta["item"]


class SharedDict(Base):
    def parse(self, response):
        item = {"parts": []}
        yield from response.follow_all(["/1", "/2", "/3"], self.part, cb_kwargs={"item": item})

    def part(self, response, item):
        item["parts"] = sorted([*item["parts"], path(response)])
        if len(item["parts"]) == 3:
            yield item


class Lambdas(Base):
    def parse(self, response):
        yield {"path": path(response)}
        yield from response.follow_all(css="a", callback=lambda response: self.parse(response))


class WaitingRequest(Request):
    """Like the request classes of browser plug-ins, it has an argument that it doesn't list in `attributes`."""

    def __init__(self, *args, wait=0, **kwargs):
        super().__init__(*args, **kwargs)
        self.wait = wait


class RequestClasses(Base):
    def parse(self, response):
        yield WaitingRequest(f"{self.base}/1", self.show, wait=3)
        yield JsonRequest(f"{self.base}/2", self.show)
        yield JsonRequest(f"{self.base}/3", callback=self.show, data={"a": 1})
        yield Request(f"{self.base}/4", self.show, headers={"Accept": ["a/b", "c/d"]})

    def show(self, response):
        request = response.request
        accept = [value.decode() for value in request.headers.getlist("Accept")]
        yield {"class": type(request).__name__, "wait": getattr(request, "wait", None), "accept": accept}


class Errbacks(Base):
    custom_settings = {"ROBOTSTXT_OBEY": True, "RETRY_TIMES": 1}

    async def start(self):
        yield Request(f"{self.base}/", dont_filter=True)

    def parse(self, response):
        dead = [self.settings["REFUSING_URL"], "http://nowhere.test/"]
        for url in ["/missing", "/broken", "/forbidden", "/loop", *dead]:
            yield response.follow(url, self.leaf, errback=self.failed, dont_filter=url == "/loop")

    def failed(self, failure):
        status = getattr(getattr(failure.value, "response", None), "status", None)
        ignored = bool(failure.check(scrapy.exceptions.IgnoreRequest))
        yield {"path": path(failure.request), "status": status, "ignored": ignored or failure.type.__name__}
        if status == 404:
            yield Request(f"{self.base}/1", self.leaf)


class Redirects(Base):
    first = ("/moved", "/refresh", "/gate", "/moved-too")

    async def start(self):
        for first in self.first:
            yield Request(self.base + first, dont_filter=True, cb_kwargs={"first": first})
        yield Request(f"{self.base}/moved-twice", cb_kwargs={"first": None})

    def parse(self, response, first):
        yield {"first": first, "path": path(response), "why": response.meta["redirect_reasons"]}


class Retries(Base):
    first = ("/flaky",)

    def parse(self, response):
        yield {"path": path(response), "retries": response.meta.get("retry_times")}


class Repeats(Base):
    first = ("/1", "/1")

    def parse(self, response, turn=0):
        yield {"turn": turn}
        for _ in range(2 if turn < 2 else 0):
            yield response.request.replace(dont_filter=True, cb_kwargs={"turn": turn + 1})


class Cached(Base):
    """Its second request for a page is answered by the cache."""

    custom_settings = {"HTTPCACHE_ENABLED": True}

    def parse(self, response):
        yield {"path": path(response), "cached": "cached" in response.flags}
        if "cached" not in response.flags:
            yield Request(response.url, dont_filter=True)


class Files(Base):
    custom_settings = {"ITEM_PIPELINES": {"scrapy.pipelines.files.FilesPipeline": 1}}

    def parse(self, response):
        yield {"file_urls": [f"{self.base}/1", f"{self.base}/2", f"{self.base}/missing"]}


class Inline(Base):
    custom_settings = {"CONCURRENT_REQUESTS_PER_DOMAIN": 1}

    async def parse(self, response):
        for url in ("/1", "/moved"):
            yield {"path": path(await self.crawler.engine.download_async(response.follow(url)))}


class WithoutQuery:
    def fingerprint(self, request):
        return fingerprint(request.replace(url=request.url.partition("?")[0]))


class WithoutQueryFilter(RFPDupeFilter):
    def request_seen(self, request):
        return super().request_seen(request.replace(url=request.url.partition("?")[0]))


class Fingerprinter(Base):
    custom_settings = {"REQUEST_FINGERPRINTER_CLASS": WithoutQuery}

    def parse(self, response):
        yield from response.follow_all(["/1", "/1?again", "/2", "/2"], self.leaf)


class CoarseFilter(Fingerprinter):
    custom_settings = {"DUPEFILTER_CLASS": WithoutQueryFilter}


class NoFilter(Fingerprinter):
    custom_settings = {"DUPEFILTER_CLASS": "scrapy.dupefilters.BaseDupeFilter"}


class Shallow(Base):
    custom_settings = {"DEPTH_LIMIT": 2}
    first = ("/chain/0",)


class OnSite(Base):
    def __init__(self, base):
        super().__init__(base=base, allowed_domains=[urlsplit(base).hostname])

    def parse(self, response):
        away = self.base.replace("//", "//away-")
        yield from response.follow_all(["/1", f"{away}/2", "/away"], self.leaf)


class Local(Base):
    custom_settings = {"ROBOTSTXT_OBEY": True}

    async def start(self):
        yield Request("data:,first")
        yield Request(Path(__file__).as_uri())

    def parse(self, response):
        yield {"text": response.body[:10].decode()}
        yield Request("data:,second")


class Idle(Base):
    first = ()

    @classmethod
    def from_crawler(cls, crawler, **arguments):
        spider = super().from_crawler(crawler, later=["/1", "/2", "/1"], **arguments)
        crawler.signals.connect(spider.idle, signals.spider_idle)
        return spider

    def idle(self):
        if self.later:
            self.crawler.engine.crawl(Request(self.base + self.later.pop(), self.leaf, dont_filter=True))
            raise DontCloseSpider


class Picky:
    def process_item(self, item):
        if item["path"] == "/2":
            raise ValueError("the pipeline's own fault")
        return item


class Faulty(Base):
    custom_settings = {"ITEM_PIPELINES": {Picky: 1}}

    def parse(self, response):
        yield from response.follow_all(["/1", "/2"], self.leaf)
        raise ValueError("the spider's own fault")
