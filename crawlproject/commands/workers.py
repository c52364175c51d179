"""``scrapy workers``: the crawls in a Redis. Scrapy loads this for every command, so it imports lazily."""

from __future__ import annotations

import argparse
from contextlib import closing
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError

from crawlproject.commands import _rows
from crawlproject.commands._exits import reporting_errors

if TYPE_CHECKING:
    from crawlproject.distributed.server import Server

_WORDS = {"list": 1, "status": 2, "remove": 2}


class Command(ScrapyCommand):
    requires_crawler_process = False

    def syntax(self) -> str:
        return "list | status NAME | remove NAME [options]"

    def short_desc(self) -> str:
        return "List, inspect or remove the crawls that workers share through Redis"

    def long_desc(self) -> str:
        return f"{self.short_desc()}. The server is the project's, or is given with -s REDIS_URL=..."

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        _rows.add_format_option(parser)
        parser.add_argument("--force", action="store_true", help="remove a crawl even while its workers are running")

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if not args or _WORDS.get(args[0]) != len(args):
            raise UsageError
        from crawlproject.runtime.workers.joining import connect

        assert self.settings is not None
        with reporting_errors(self):
            server = connect(self.settings, "".join(args[1:]))
            with closing(server.client):
                _answer(args[0], server, opts)


def _answer(action: str, server: Server, opts: argparse.Namespace) -> None:
    from crawlproject.distributed import overview
    from crawlproject.distributed.server import Server

    if action == "list":
        crawls = [overview.status(Server(server.client, name)) for name in overview.names(server)]
        _rows.print_rows(({**crawl, "workers": len(crawl["workers"])} for crawl in crawls), opts.format)
        if not crawls:
            _rows.say(f"Redis at {server.address} has no crawls.")
    elif action == "remove":
        keys = overview.remove(server, force=opts.force)
        if opts.format == "text":
            print(f"Removed the crawl {server.name!r} from Redis at {server.address}. Its folders are kept.")
        else:
            _rows.print_rows([{"name": server.name, "keys": keys}], opts.format)
    elif opts.format == "text":
        crawl = overview.status(server)
        workers = crawl.pop("workers")
        _rows.print_rows([crawl], "text")
        print("" if workers else "\nNo worker is running.")
        _rows.print_rows(workers, "text")
    else:
        _rows.print_rows([overview.status(server)], opts.format)
