"""``scrapy steer``: changes a crawl while it runs. Scrapy loads this for every command, so it imports lazily."""

from __future__ import annotations

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from scrapy.commands import ScrapyCommand, ScrapyHelpFormatter
from scrapy.exceptions import UsageError

from crawlproject.commands import _rows
from crawlproject.commands._exits import DONE, INCOMPLETE, reporting_errors
from crawlproject.model import CrawlError

if TYPE_CHECKING:
    from crawlproject.steering.orders import Order
    from crawlproject.steering.sending import Sender

_HELP = """actions:
  seed URL...     add seeds, or a file of them
  deny PATTERN    stop fetching the URLs that match a regular expression
  delay SECONDS   set the delay between requests to a host, such as 5, 0.2 or 2min
  budget PAGES    set how many pages this run fetches in all, or "none"
  list            show the orders that are in force or waiting
  lift NUMBER     take an order back

Orders outlast a kill. A budget, and a delay below the settings', end with the run; the others hold
until they are lifted. If no crawl is running, the order waits for the next one, and the status is 3.

examples:
  DIR deny /calendar/
  DIR delay 10 --site example.org
  DIR budget 5000"""


class _Formatter(ScrapyHelpFormatter, argparse.RawDescriptionHelpFormatter):
    pass


class Command(ScrapyCommand):
    requires_crawler_process = False

    def syntax(self) -> str:
        return "DIR seed URL... | deny PATTERN | delay SECONDS | budget PAGES | list | lift NUMBER [options]"

    def short_desc(self) -> str:
        return "Add seeds, deny URLs, or change a delay or a budget while a crawl runs"

    def long_desc(self) -> str:
        return f"{self.short_desc()}, through its folder."

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--site", metavar="HOST_OR_URL", help="whose delay or budget (default: the whole crawl's)")
        _rows.add_format_option(parser)
        parser.epilog = _HELP
        parser.formatter_class = _Formatter

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if not args:
            raise UsageError
        from crawlproject.steering.sending import Sender
        from crawlproject.storage.folder import explained

        path, words = Path(args[0]).expanduser(), args[1:]
        if opts.site is not None and words[:1] not in (["delay"], ["budget"]):
            raise UsageError("--site is for delay and budget.", print_help=False)
        with reporting_errors(self), explained(path):
            match words:
                case [] | ["list"]:
                    _list(Sender(path), opts.format)
                case ["lift", number] if re.fullmatch("[0-9]{1,18}", number):
                    self.exitcode = _lift(Sender(path), int(number))
                case _:
                    order = _order(words, opts.site)
                    self.exitcode = _send(Sender(path), order)


def _order(words: list[str], site: str | None) -> Order:
    from crawlproject.steering import orders

    match words:
        case ["seed", *given] if given:
            return orders.AddSeeds(_seeds(given))
        case ["deny", pattern]:
            return orders.Deny(pattern)
        case ["delay", seconds]:
            return orders.SetDelay(_seconds(seconds), _address(site))
        case ["budget", pages]:
            return orders.SetBudget(_pages(pages), _address(site))
    actions = "seed URL..., deny PATTERN, delay SECONDS, budget PAGES, list or lift NUMBER"
    raise UsageError(f"After the folder, give one of: {actions}. Name a site with --site.", print_help=False)


def _seeds(given: list[str]) -> list[str]:
    from crawlproject.formats import seeds

    try:
        found = [seed for source in given for seed in seeds.read(source)]
    except seeds.SeedError as error:
        raise CrawlError(str(error)) from None
    for seed in found:
        if isinstance(seed, seeds.BadSeed):
            raise CrawlError(f"No seed was added. Line {seed.line}: {seed.reason}: {seed.text}")
    return [seed for seed in found if isinstance(seed, str)]


def _seconds(text: str) -> float:
    from crawlproject.formats import durations

    try:
        return durations.seconds(text)
    except ValueError as error:
        raise CrawlError(f"The delay is {text!r}, {error}.") from None


def _pages(text: str) -> int:
    if text.lower() == "none":
        return 0
    # Some would type 0 to stop, and others for no limit; or +100 for a hundred more.
    if not re.fullmatch("[1-9][0-9]{0,11}", text):
        raise CrawlError(f"The budget is {text!r}, but must be the run's pages in all, from 1 on, or 'none'.")
    return int(text)


def _address(site: str | None) -> str:
    from crawlproject.formats import urls

    if site is None:
        return ""
    if not (address := urls.link(site if "://" in site else f"https://{site}")):
        raise CrawlError("--site must be a host or a URL, such as example.org.")
    return address


def _send(sender: Sender, order: Order) -> int:
    from crawlproject.steering.sending import how_long

    number, answer = sender.send(order)
    if answer is None:
        why = "The crawl has not answered yet." if sender.is_running() else "No crawl is running."
        _rows.print_lines([f"{why} Order {number} waits in the folder, unless you lift it: {order.describe()}."])
        return INCOMPLETE
    if not answer.is_applied:
        raise CrawlError(f"The crawl has refused the order. {answer.remark}")
    holds = f", {how_long(answer)}" if order.stands else ""
    _rows.print_lines([f"Applied order {number}: {order.describe()}{holds}. {answer.remark}".rstrip()])
    return DONE


def _lift(sender: Sender, number: int) -> int:
    if sender.lift(number):
        print(f"Lifted order {number}." + ("" if sender.is_running() else " No crawl is running."))
        return DONE
    print(f"Order {number} is removed, but the crawl has not answered yet.")
    return INCOMPLETE


def _list(sender: Sender, form: str) -> None:
    from crawlproject.steering.sending import Listed

    rows = [row._asdict() for row in sender.listed()]
    _rows.print_rows(rows, form, fields=Listed._fields)
    state = "A crawl is running." if sender.is_running() else "No crawl is running."
    _rows.say(state if rows else f"There are no orders. {state}")
