"""Spells the commands that messages suggest, for the program that the user has typed: scrapy or crawlproject."""

import os
import shlex
from pathlib import Path

CONSOLE = "crawlproject"

_program = "scrapy"


def use_console() -> None:
    """Name the console command in all of this process's messages."""
    global _program
    _program = CONSOLE


def is_console() -> bool:
    return _program == CONSOLE


def command(words: str) -> str:
    """Return the line for a Scrapy command of ours, such as ``results why``. The caller quotes its arguments."""
    if is_console() and words.partition(" ")[0] == "results":
        return CONSOLE + words.removeprefix("results")
    return f"{_program} {words}"


def question(name: str, *arguments: Path | str) -> str:
    """Return the line that asks one of the questions of ``results``, with its arguments quoted for a shell."""
    return command(shlex.join(["results", name, *map(str, arguments)]))


def new_crawl(spider: str = "web", folder: Path | str | None = None) -> str:
    """Return the line that starts one of our spiders on a URL."""
    if is_console():
        line = f"{CONSOLE} {'crawl' if spider == 'web' else spider} URL"
        return f"{line} --dir {shlex.quote(str(folder))}" if folder else line
    line = f"scrapy crawl {spider} -a seeds=URL"
    return f"{line} -s {shlex.quote(f'CRAWL_DIR={folder}')}" if folder else line


def console_words(mode: str, folder: Path) -> list[str]:
    """Return the console command that runs a folder's crawl in a ``CRAWL_MODE``."""
    name = str(folder)
    if name.startswith("-"):  # it would be read as an option
        name = f"{os.curdir}{os.sep}{name}"
    return [CONSOLE, "crawl" if mode == "continue" else str(mode), name]


def run_folder(spider: str, folder: Path, mode: str = "continue") -> str:
    """Return the line that runs a folder's crawl in a ``CRAWL_MODE``."""
    if is_console() and spider == "web":
        return shlex.join(console_words(mode, folder))
    words = ["scrapy", "crawl", spider, "-s", f"CRAWL_DIR={folder}"]
    return shlex.join(words if mode == "continue" else [*words, "-s", f"CRAWL_MODE={mode}"])
