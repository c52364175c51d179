"""Decides whether a speed-up may run: only if the code of Scrapy's that it replaces is code that we have read.

To accept a new Scrapy, read what changed in the functions below, and add the checksums that test_compat.py reports.
"""

import linecache
import logging
from functools import cache
from inspect import unwrap
from pkgutil import resolve_name
from zlib import crc32

import scrapy

logger = logging.getLogger(__name__)

# For each speed-up: a module or class under scrapy, and the functions in it that the speed-up replaces or relies on.
FUNCTIONS = {
    "outputs": {"core.scraper:Scraper": "handle_spider_output_async", "utils.asyncio": "_parallel_asyncio"},
    "slots": {
        "core.downloader:Downloader": "_get_slot _enqueue_request _process_queue _download _wait_for_download",
        "core.downloader:Slot": "free_transfer_slots download_delay",
    },
    "spider middlewares": {
        "core.spidermw:SpiderMiddlewareManager": "scrape_response_async",
        "spidermiddlewares.base:BaseSpiderMiddleware": "process_spider_output_async _get_processed",
        "spidermiddlewares.httperror:HttpErrorMiddleware": "process_spider_input",
    },
    "downloader middlewares": {
        "core.downloader.middleware:DownloaderMiddlewareManager": "_process_request _process_response"
    },
    "signals": {
        "signalmanager:SignalManager": "connect send_catch_log send_catch_log_async",
        "utils.signal": "send_catch_log _send_catch_log_asyncio",
    },
    "proxies": {"downloadermiddlewares.httpproxy:HttpProxyMiddleware": "process_request"},
    "stats": {"statscollectors:StatsCollector": "__getattribute__"},
    "http": {
        "core.downloader.handlers.http11:HTTP11DownloadHandler": "__init__ download_request",
        "core.downloader.handlers.http11:_ScrapyAgent": "_get_agent download_request _cb_bodyready _cb_bodydone",
        "utils._download_handlers": "wrap_twisted_exceptions check_stop_download make_response "
        "get_maxsize_msg get_warnsize_msg get_dataloss_msg",
    },
    "links": {
        "linkextractors.lxmlhtml": "_identity _name_matches",
        "linkextractors.lxmlhtml:LxmlParserLinkExtractor": "__init__ _iter_links _extract_links",
        "linkextractors.lxmlhtml:LxmlLinkExtractor": "_link_allowed _extract_links extract_links",
    },
}
# Those of Scrapy 2.17, 2.18 and 2.19.
CHECKSUMS = {
    "outputs": {"08949e79", "c92fddc2"},
    "slots": {"1860ad56", "bc2ed110", "bbf24ae4"},
    "spider middlewares": {"da6f1dd8", "55f61efb"},
    "downloader middlewares": {"99beb73d"},
    "signals": {"8bf3c1de"},
    "proxies": {"f0fc3f3e"},
    "stats": {"49132db2"},
    "http": {"c3cab508", "63332939", "079c78f3"},
    "links": {"2a190fd9"},
}


@cache
def recognises(speedup: str) -> bool:
    """Return whether the installed Scrapy is one that this speed-up was written for."""
    if checksum(speedup) in CHECKSUMS[speedup]:
        return True
    logger.info("The speed-up for %s is off: it was not written for this Scrapy (%s).", speedup, scrapy.__version__)
    return False


def is_scrapys_or_ours(code: object) -> bool:
    """Return whether a class or a function is Scrapy's or ours, and so is known to keep its contract."""
    return str(getattr(code, "__module__", "")).startswith(("scrapy.", "crawlproject."))


def checksum(speedup: str) -> str | None:
    """Return a checksum of the source of the speed-up's functions, or ``None`` if one of them is gone."""
    source = []
    for owner, names in FUNCTIONS[speedup].items():
        for name in names.split():
            try:
                code = unwrap(getattr(resolve_name(f"scrapy.{owner}"), name)).__code__
            except (ImportError, AttributeError):
                return None
            last = max(line or 0 for _, line, _, _ in code.co_positions())  # inspect.getsource() is far slower
            source += linecache.getlines(code.co_filename)[code.co_firstlineno - 1 : last]
    return f"{crc32(''.join(source).encode()):08x}"
