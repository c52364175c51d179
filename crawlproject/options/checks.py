"""The settings of a link check."""

from scrapy.settings import BaseSettings

from crawlproject.formats import ignores
from crawlproject.formats.textfiles import TextFile, UnreadableError
from crawlproject.model import Mode
from crawlproject.options.values import Reader, SettingError, parsed
from crawlproject.options.workers import is_shared


def refuse_for_check(read: Reader) -> None:
    """Raise `SettingError` for a setting that cannot work in a link check."""
    refusals = {
        "CRAWL_BACKEND": (is_shared(read.settings), "but a check runs in one process: a site is one worker's anyway."),
        "CRAWL_MODE": (
            read.choice("CRAWL_MODE", list(Mode)) != Mode.CONTINUE,
            "which a check has no use for: run it again without, and it checks everything anew.",
        ),
        "CRAWL_DUPLICATES": (
            read.value("CRAWL_DUPLICATES") is not None and read.flag("CRAWL_DUPLICATES"),
            "but a check skips no link as a duplicate. CRAWL_DENY leaves URLs out.",
        ),
    }
    read.refuse(refusals)


def ignored_links(settings: BaseSettings) -> list[str]:
    """Return a check's ignore list, from its setting and its file."""
    read, name = Reader(settings), "CRAWL_CHECK_IGNORE_FILE"
    found = [("CRAWL_CHECK_IGNORE", str(item).strip()) for item in read.items("CRAWL_CHECK_IGNORE")]
    if file := read.path(name):
        try:
            text = TextFile(file).open().read()
        except UnreadableError as error:
            raise SettingError(name, str(file), f"which cannot be read: {error.reason}.") from None
        found += [(f"Line {line} of {file}", entry) for line, entry in ignores.entries(text)]
    for place, entry in found:
        parsed(place, entry, lambda one: ignores.IgnoreList([one]))
    return [entry for _, entry in found]
