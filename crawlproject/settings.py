"""The ready project. Outside a checkout, select it with ``SCRAPY_SETTINGS_MODULE=crawlproject.settings``."""

import os

from crawlproject.about import VERSION

BOT_NAME = "scrapy-crawl-strategies"
SPIDER_MODULES = ["crawlproject.spiders"]
COMMANDS_MODULE = "crawlproject.commands"
ADDONS = {"crawlproject.Addon": 100}
EXTENSIONS = {"scrapy.extensions.spiderstate.SpiderState": None}  # it would load a pickle from a JOBDIR

# A good guest.
USER_AGENT = f"{BOT_NAME}/{VERSION}"
ROBOTSTXT_OBEY = True
DOWNLOAD_DELAY = 1
CRAWL_DELAY_FACTOR = 2
CONCURRENT_REQUESTS_PER_DOMAIN = 1
CONCURRENT_REQUESTS = 64

# Safe on other people's sites.
DOWNLOAD_VERIFY_CERTIFICATES = True
TELNETCONSOLE_ENABLED = False
REMOTE_CONTROL_ENABLED = False
DOWNLOAD_TIMEOUT = 25  # so that a page which hangs twice is given up within a minute
DOWNLOAD_MAXSIZE = 32 * 1024 * 1024
DOWNLOAD_WARNSIZE = 0
RETRY_TIMES = 3
RETRY_GIVE_UP_LOG_LEVEL = "DEBUG"  # the spider and the summary report failures
FEED_EXPORTERS = {
    "csv": "crawlproject.exporters.SafeCsvExporter",
    **dict.fromkeys(("jsonl", "jsonlines", "jl"), "crawlproject.exporters.PageLinesExporter"),
}
FEED_EXPORT_ENCODING = "utf-8"

DEFAULT_REQUEST_HEADERS = {
    "Accept": "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "Accept-Encoding": "gzip, deflate",  # what every WARC reader decodes, so that bodies are archived as they were sent
}

LOG_LEVEL = "WARNING"  # the reporter's own lines are shown all the same

# Fast.
DOWNLOAD_HANDLERS = dict.fromkeys(("http", "https"), "crawlproject.download.handler.DownloadHandler")
STATS_CLASS = "crawlproject._compat.speedups.Stats"
LOG_FORMATTER = "crawlproject._compat.speedups.QuietLogFormatter"
CONCURRENT_ITEMS = 1  # Scrapy starts this many tasks for each response, and we yield one item
WARN_ON_GENERATOR_RETURN_VALUE = False  # a check of each callback, and ours return nothing
REACTOR_THREADPOOL_MAXSIZE = 32  # for DNS, in a crawl of many hosts
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # numpy's threads spin when they start, and we give them no work
