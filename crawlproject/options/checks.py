"""The settings of a link check."""

from collections.abc import Mapping

from scrapy.settings import BaseSettings

from crawlproject.formats import ignores, url_map, urls
from crawlproject.formats.textfiles import TextFile, UnreadableError
from crawlproject.model import Mode
from crawlproject.options.values import Reader, SettingError, parsed
from crawlproject.options.workers import is_shared


def refuse_for_check(read: Reader) -> None:
    """Raise `SettingError` for a setting that cannot work in a link check."""
    refusals = {
        "CRAWL_BACKEND": (
            is_shared(read.settings),
            "but a check runs in one process: a site is one worker's anyway. Add -s CRAWL_BACKEND=embedded.",
        ),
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


def read_check_map(read: Reader) -> url_map.UrlMap:
    """Read ``CRAWL_CHECK_MAP``: one ``LIVE=BUILD``, a list of them, or a dictionary."""
    name = "CRAWL_CHECK_MAP"
    value = read.value(name)
    if isinstance(value, Mapping) or str(value).lstrip().startswith("{"):
        entries = [f"{live}={build}" for live, build in read.mapping(name).items()]
    else:
        entries = list(map(str, read.items(name)))
    try:
        return url_map.parse(entries)
    except ValueError as error:
        shown = ", ".join("=".join(map(urls.redact, entry.split("="))) for entry in entries)
        raise SettingError(name, shown, str(error)) from None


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
