"""A project's spiders, feed storages and pipelines, each with a way to fail."""

import csv
import gzip
import io
import json
import marshal
import os
import pickle
import signal
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from pathlib import Path
from urllib.parse import urlsplit
from xml.etree import ElementTree

import scrapy
from scrapy.extensions.feedexport import BlockingFeedStorage

from crawlproject.signals import before_commit
from tests.adoption.spiders import Base, path

ONE_BY_ONE = {"CONCURRENT_REQUESTS": 1}
STORAGES = {"FEED_STORAGES": {"bucket": f"{__name__}.Bucket"}}
GZIP = {"postprocessing": ["scrapy.extensions.postprocessing.GzipPlugin"]}


class Product(scrapy.Item):
    path = scrapy.Field()
    price = scrapy.Field(serializer=lambda price: f"${price:.2f}")
    day = scrapy.Field()


@dataclass
class Review:
    path: str
    text: str


class Shop(Base):
    """Stops itself with the signal STOP_WITH once it has read STOP_AT pages."""

    pages = 0

    def parse(self, response):
        self.pages += 1
        if self.pages == self.settings["STOP_AT"]:
            os.kill(os.getpid(), self.settings.getint("STOP_WITH", signal.SIGKILL))
        yield Product(path=path(response), price=Decimal("1.5"), day=date(2020, 1, 2))
        yield Review(path(response), 'It says "yes",\nand «no»')
        yield from response.follow_all(css="a")


class Bucket(BlockingFeedStorage):
    """Uploads to the folder `bucket`, unless the file `down` is there or names this upload."""

    def __init__(self, uri, *, feed_options=None):
        self.uri, self.name = uri, urlsplit(uri).path[1:]

    def _store_in_thread(self, file):
        with file:
            if Path("down").exists() and Path("down").read_text() in self.name:
                raise ConnectionError(f"cannot reach {self.uri}")
            file.seek(0)
            Path("bucket").mkdir(exist_ok=True)
            Path("bucket", self.name).write_bytes(file.read())


class AtTheEnd:
    """Writes all its items as it closes, unless the file `down` is there."""

    def open_spider(self):
        self.held = []

    def process_item(self, item):
        if isinstance(item, Product):
            self.held.append(f"{item['path']} {item['price']!r}\n")
        return item

    def write(self):
        if Path("down").exists():
            raise ConnectionError("the database is down")
        with Path(f"{type(self).__name__}.txt").open("a") as file:
            file.writelines(self.held)
        self.held = []

    def close_spider(self):
        self.write()


class OldStyle(AtTheEnd):
    def process_item(self, item, spider):
        return super().process_item(item)

    def close_spider(self, spider):
        self.write()


class Bulk(AtTheEnd):
    @classmethod
    def from_crawler(cls, crawler):
        pipeline = cls()
        crawler.signals.connect(pipeline.write, before_commit)
        return pipeline


def run(crawl, server, spider=Shop, **settings):
    """Run `scrapy crawl` under the add-on. The harness's own feed gives way to FEEDS."""
    feeds = ["-s", f"FEEDS={json.dumps(settings.pop('FEEDS'))}"] if "FEEDS" in settings else []
    settings = ONE_BY_ONE | STORAGES | settings
    return crawl(spider=spider, addon=True, args=["-a", f"base={server.url('')}", *feeds], feed=not feeds, **settings)


def read(file):
    """The items of a feed, which must be valid as a whole."""
    data, suffixes = file.read_bytes(), file.suffixes
    if suffixes[-1] == ".gz":
        data, suffixes = gzip.decompress(data), suffixes[:-1]
    match suffixes[-1]:
        case ".jsonl":
            return [json.loads(line) for line in data.splitlines()]
        case ".json":
            return json.loads(data)
        case ".csv":
            return list(csv.DictReader(io.StringIO(data.decode(), newline=""), strict=True))
        case ".xml":
            return [{field.tag: field.text for field in item} for item in ElementTree.fromstring(data)]
    stream, items = io.BytesIO(data), []
    while stream.tell() < len(data):
        items.append({".pickle": pickle, ".marshal": marshal}[suffixes[-1]].load(stream))
    return items


def paths(*files):
    return sorted(item["path"] for file in files for item in read(file))
