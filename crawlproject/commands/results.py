"""``scrapy results``: answers from a crawl's folder.

Each question is a module in ``_results/`` with a ``SUMMARY`` and ``run(options)``, which raises ``CrawlError`` if it
has no answer. It may define ``add_options(parser)``, and ``PRINTS_ROWS = False``. Answers go to standard output, and
remarks about them to standard error.
"""

import argparse
from importlib import import_module
from pathlib import Path
from pkgutil import iter_modules
from types import ModuleType

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError

from crawlproject import hints
from crawlproject.commands import _results, _rows
from crawlproject.commands._exits import fail, reporting_errors


def _all_questions() -> dict[str, ModuleType]:
    names = (module.name for module in iter_modules(_results.__path__))
    return {name: import_module(f"{_results.__name__}.{name}") for name in names}


class Command(ScrapyCommand):
    requires_crawler_process = False

    def syntax(self) -> str:
        return f"{'|'.join(_all_questions())} DIR [DIR ...] [options]"

    def short_desc(self) -> str:
        return "Read a crawl's results"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        choices = parser.add_subparsers(
            title="questions", dest="question", prog=hints.command("results"), parser_class=argparse.ArgumentParser
        )
        for name, module in _all_questions().items():
            own = choices.add_parser(name, help=module.SUMMARY, description=module.SUMMARY, allow_abbrev=False)
            own.add_argument(
                "folders", metavar="DIR", nargs="+", help="the crawl's folder; several are read as one crawl"
            )
            if getattr(module, "PRINTS_ROWS", True):
                _rows.add_format_option(own)
            if hasattr(module, "add_options"):
                module.add_options(own)
            super().add_options(own)
            own.set_defaults(parser=own)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if opts.question is None:
            raise UsageError
        if not hasattr(opts, "words") and any(word.startswith("-") for word in args):
            raise UsageError(
                f"unrecognized arguments: {' '.join(args)}. See: {hints.command('results')} {opts.question} -h"
            )
        _sort_words(opts, args)
        try:
            with reporting_errors(self):
                _all_questions()[opts.question].run(opts)
        except OSError as error:  # those of folders and named files have been explained
            _rows.drop_output()
            fail(self, f"Cannot write the answer: {error}.")


def _sort_words(opts: argparse.Namespace, rest: list[str]) -> None:
    """Separate the folders from a URL or a query. argparse cannot, and leaves over the words after an option."""
    if hasattr(opts, "words"):
        words = [*opts.folders, *opts.words, *rest]
        # The last word is never a folder, so that a word can be searched for that also names one.
        count = next((n for n in range(1, len(words) - 1) if not _holds_crawl(words[n])), max(len(words) - 1, 1))
        opts.folders, opts.words = words[:count], words[count:]
        return
    url = getattr(opts, "url", None)
    if url is not None:
        rest = [url, *rest]
    opts.folders = words = [*opts.folders, *rest]
    if hasattr(opts, "url"):
        opts.url = words.pop() if len(words) > 1 and not _is_folder(words[-1]) else None
        if url is not None and opts.url is None:
            raise UsageError(f"{words[-1]} is a folder. Name a URL after it.", print_help=False)


def _holds_crawl(word: str) -> bool:
    from crawlproject.results.folders import holds_crawl

    return bool(word) and _is_folder(word) and holds_crawl(Path(word).expanduser())


def _is_folder(word: str) -> bool:
    try:
        return Path(word).expanduser().is_dir()
    except (OSError, RuntimeError):  # too long for a file's name, or the home of nobody
        return False
