"""Runs many crawlers in one process, as a user's script would, since starting a process is what costs."""

import gc
import json
import sys
from dataclasses import dataclass

ADDON = {"ADDONS": {"crawlproject.Addon": 100}}
SCHEDULER = {"SCHEDULER": "crawlproject.scheduler.Scheduler"}
QUEUE = {"SCHEDULER_PRIORITY_QUEUE": "crawlproject.pqueues.StrategyQueue"}
MIDDLEWARES = {
    "DOWNLOADER_MIDDLEWARES": {
        "scrapy.downloadermiddlewares.robotstxt.RobotsTxtMiddleware": None,
        "crawlproject.middlewares.RobotsMiddleware": 100,
        "crawlproject.middlewares.PolitenessMiddleware": 990,
    }
}
REACTORS = {
    "asyncio": {},
    "select": {"TWISTED_REACTOR": "twisted.internet.selectreactor.SelectReactor"},
    "none": {"TWISTED_REACTOR_ENABLED": False},
}


@dataclass
class Outcome:
    items: list
    stats: dict
    errors: list
    """The messages that it has logged as errors, where Scrapy says which spider they belong to."""

    @property
    def reason(self):
        return self.stats.get("finish_reason")


def job(spider, base, *ways, **settings):
    """A spider class, the URL that it gets as `base`, and its settings."""
    for way in ways:
        settings = way | settings
    return {"spider": f"{spider.__module__}.{spider.__name__}", "base": base.rstrip("/"), "settings": settings}


def together(crawl, jobs, reactor="asyncio", *, killed=False):
    """Run a dictionary of jobs at the same time. Return their outcomes under the same keys, and the log."""
    file = crawl.cwd / f"jobs-{len(crawl.runs)}.json"
    file.write_text(json.dumps([REACTORS[reactor], list(jobs.values())], default=str))
    run = crawl.python("-m", __name__, file, timeout=200)
    if killed:
        assert run.status == -9, run
        return {}, run.output
    assert run.status == 0, run
    outcomes = [Outcome(**fields) for fields in json.loads(run.stdout)]
    return dict(zip(jobs, outcomes, strict=True)), run.output


def asked(server, name):
    """The paths that were requested under one host name, in order."""
    return [r.path for r in server.requests if r.host.rpartition(":")[0] == name and r.path != "/robots.txt"]


def main(file):
    import logging

    from itemadapter import ItemAdapter
    from scrapy import signals
    from scrapy.crawler import AsyncCrawlerProcess, Crawler, CrawlerProcess
    from scrapy.utils.misc import load_object

    with open(file, encoding="utf-8") as stream:  # noqa: PTH123
        reactor, jobs = json.load(stream)
    common = {"TELNETCONSOLE_ENABLED": False, "REMOTE_CONTROL_ENABLED": False, "LOG_LEVEL": "WARNING", **reactor}
    process = (CrawlerProcess if "TWISTED_REACTOR" in reactor else AsyncCrawlerProcess)(common)
    if "TWISTED_REACTOR" in reactor:
        from scrapy.utils.reactor import install_reactor

        install_reactor(reactor["TWISTED_REACTOR"])
    outcomes = {}

    def scraped(item, spider):
        outcomes[spider.crawler]["items"].append(ItemAdapter(item).asdict())

    class Errors(logging.Handler):
        def emit(self, record):
            if spider := getattr(record, "spider", None):
                outcomes[spider.crawler]["errors"].append(record.getMessage())

    logging.getLogger().addHandler(Errors(logging.ERROR))
    for each in jobs:
        crawler = Crawler(load_object(each["spider"]), common | each["settings"])
        outcomes[crawler] = {"items": [], "errors": []}
        crawler.signals.connect(scraped, signals.item_scraped)
        process.crawl(crawler, base=each["base"])
    process.start()
    print(json.dumps([{**o, "stats": c.stats.get_stats()} for c, o in outcomes.items()], default=str))


if __name__ == "__main__":
    gc.set_threshold(50_000)  # with dozens of crawlers, the collector would take a sixth of the time
    main(sys.argv[1])
