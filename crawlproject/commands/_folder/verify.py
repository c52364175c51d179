"""``scrapy folder verify``."""

from pathlib import Path

from scrapy.settings import BaseSettings

from crawlproject.commands import _rows
from crawlproject.maintenance.verify import verify
from crawlproject.options.values import Reader
from crawlproject.results import folders


def run(path: Path, settings: BaseSettings) -> bool:
    """Print what is wrong with a folder, or with each worker's in it. Return whether all is sound."""
    is_archive_moved, is_sound = Reader(settings).flag("CRAWL_ARCHIVE_MOVED"), True
    for member in folders.find_even_damaged(path):
        is_damaged = False
        for problem in verify(member, is_archive_moved=is_archive_moved):
            is_damaged |= problem.is_damage
            _rows.print_lines([problem.text if problem.is_damage else f"Note: {problem.text}"])
        if not is_damaged:
            _rows.print_lines([f"{member} is sound."])
        is_sound &= not is_damaged
    return is_sound
