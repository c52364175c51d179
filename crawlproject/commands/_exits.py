"""The exit statuses of all our commands, and how errors become them."""

from collections.abc import Iterator
from contextlib import contextmanager

from scrapy.commands import ScrapyCommand

from crawlproject.commands import _rows
from crawlproject.formats.textfiles import FileError
from crawlproject.model import CrawlError

# Scrapy has 2 for a command line that it cannot parse.
DONE, FAILED, INCOMPLETE, FAULTS, INTERRUPTED = 0, 1, 3, 4, 130


@contextmanager
def reporting_errors(command: ScrapyCommand) -> Iterator[None]:
    """End a command with one line and a status after an error of the user's, and quietly after Ctrl-C or ``| head``."""
    try:
        with _rows.quiet_pipe():
            yield
    except (CrawlError, FileError) as error:
        fail(command, str(error))
    except KeyboardInterrupt:
        command.exitcode = INTERRUPTED


def fail(command: ScrapyCommand, message: str) -> None:
    _rows.say(f"Error: {message}")
    command.exitcode = FAILED
