"""Runs our Scrapy commands in the ready project, whatever project the working directory belongs to."""

import os
import re
from importlib import import_module

from scrapy.cmdline import ScrapyArgumentParser
from scrapy.commands import ScrapyCommand
from scrapy.crawler import AsyncCrawlerProcess, CrawlerProcess
from scrapy.exceptions import UsageError
from scrapy.settings import Settings, default_settings

from crawlproject import hints
from crawlproject.cli.arguments import unknown_option

PROJECT = "crawlproject.settings"


def ready_settings() -> Settings:
    os.environ.pop("SCRAPY_SETTINGS_MODULE", None)  # else parts of Scrapy would import another project's settings
    settings = Settings()
    settings.setmodule(PROJECT, "project")
    return settings


def crawler_process(settings: Settings) -> AsyncCrawlerProcess | CrawlerProcess:
    """Return what ``scrapy crawl`` would run a crawl in."""
    if not settings.getbool("TWISTED_REACTOR_ENABLED", True):
        return AsyncCrawlerProcess(settings)
    has_asyncio_reactor = settings["TWISTED_REACTOR"] == default_settings.TWISTED_REACTOR
    if has_asyncio_reactor and not settings.getbool("FORCE_CRAWLER_PROCESS"):
        return AsyncCrawlerProcess(settings)
    return CrawlerProcess(settings)


def run_tool(name: str, words: list[str]) -> int:
    """Run one of our commands that starts no crawl, and return its exit status."""
    command: ScrapyCommand = import_module(f"crawlproject.commands.{name}").Command()
    program = hints.command(name)
    parser = ScrapyArgumentParser(
        prog=program, usage=f"{program} {command.syntax()}", description=command.long_desc(), conflict_handler="resolve"
    )
    command.settings = ready_settings()
    command.settings.setdict(command.default_settings, "command")
    command.add_options(parser)
    opts, args = parser.parse_known_args(words)
    try:
        command.process_options(args, opts)
        command.run(args, opts)
    except UsageError as error:
        parser = getattr(opts, "parser", parser)  # a subcommand's own
        if unknown := [word for word in args if word.startswith("--")]:
            parser.error(unknown_option(unknown[0], re.findall(r"--[a-z][\w-]+", parser.format_help())))
        parser.error(str(error) or "-h explains the arguments.")
    return command.exitcode
