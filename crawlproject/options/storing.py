"""What a project allows to be stored of its requests."""

from dataclasses import dataclass

from crawlproject.formats.credentials import SECRET_NAME
from crawlproject.options.values import HEADER_NAME, Reader, SettingError


@dataclass(frozen=True)
class StoringSettings:
    bodies: bool = False
    headers: tuple[str, ...] = ()
    """Their names in lower case, sorted."""


def is_secret_header(name: str) -> bool:
    """Return whether a header is named like a credential, as ``Authorization``, ``Cookie`` and ``X-Api-Key`` are."""
    return SECRET_NAME.search(name.lower().replace("-", "_")) is not None


def read_storing(read: Reader) -> StoringSettings:
    setting = "CRAWL_STORE_HEADERS"
    names = read.words(setting)
    if isinstance(read.value(setting), dict) or not all(map(HEADER_NAME.fullmatch, names)):
        raise SettingError(setting, "...", "but must list only the names of headers, such as X-Store,X-Currency.")
    if name := next(filter(is_secret_header, names), None):
        raise SettingError(
            setting,
            read.value(setting),
            f"but {name} is named like a credential, and those are never stored. "
            "Add it in DEFAULT_REQUEST_HEADERS or a downloader middleware.",
        )
    return StoringSettings(read.flag("CRAWL_STORE_BODIES"), tuple(sorted({name.lower() for name in names})))
