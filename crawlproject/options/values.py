"""Converts and validates settings. An error names the setting, its value and what is allowed."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from crawlproject.formats import html, urls
from crawlproject.frontier.scope import FORMS
from crawlproject.model import CrawlError
from strategies import revisit
from strategies.selection import DEFAULT

T = TypeVar("T")

HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII)  # RFC 9110, 5.1


DEFAULTS: dict[str, Any] = {
    "CRAWL_STRATEGY": DEFAULT,
    "CRAWL_PREVIOUS": None,
    "CRAWL_TOPIC": "",
    "CRAWL_COVERAGE": 0,
    "CRAWL_DIR": None,
    "CRAWL_MAX_PAGES": 0,
    "CRAWL_MAX_PAGES_PER_HOST": 0,
    "CRAWL_SITES": (),
    "CRAWL_SCOPE": None,
    "CRAWL_ALLOW": (),
    "CRAWL_DENY": (),
    "CRAWL_BOOST": {},
    "CRAWL_OBEY_NOFOLLOW": None,
    "CRAWL_KEEP_COOKIES": False,
    "CRAWL_STORE_BODIES": False,
    "CRAWL_STORE_HEADERS": (),
    "CRAWL_ASSETS": False,
    "CRAWL_RENDER": "never",
    "CRAWL_DUPLICATES": None,
    "CRAWL_DUPLICATES_EXEMPT": (),
    "CRAWL_MODE": "continue",
    "CRAWL_REVISIT": revisit.DEFAULT,
    "CRAWL_REVISIT_MIN": None,
    "CRAWL_REVISIT_MAX": None,
    "CRAWL_REVISIT_IMPORTANCE": True,
    "CRAWL_WATCH_RATE": None,
    "CRAWL_IGNORE": (),
    "CRAWL_WEBHOOK": None,
    "CRAWL_ARCHIVE_MOVED": False,
    "CRAWL_KEEP": None,
    "CRAWL_ACCEPT_AFTER": None,
    "CRAWL_CHECK_OFFSITE": True,
    "CRAWL_CHECK_MAP": (),
    "CRAWL_CHECK_IGNORE": (),
    "CRAWL_CHECK_IGNORE_FILE": None,
    "CRAWL_DELAY_FACTOR": 0,
    "CRAWL_MAX_WAIT": 120,
    "CRAWL_POLITENESS_KEY": "host",
    "CRAWL_ALLOW_NETWORKS": (),
    "CRAWL_CA_CERTS": None,
    "CRAWL_WORKERS": 1,
    "CRAWL_BACKEND": "embedded",
    "CRAWL_NAME": None,
    "CRAWL_LEASE_SECONDS": 30,
}


class SettingError(CrawlError):
    def __init__(self, name: str, value: object, problem: str) -> None:
        super().__init__(f"{name} is {value!r}, {problem}")


class Reader:
    """Reads typed values from settings, which may be Python objects or the strings of ``-s``."""

    def __init__(self, settings: BaseSettings) -> None:
        self.settings = settings

    def value(self, name: str) -> Any:
        value = self.settings.get(name)
        return DEFAULTS.get(name) if value is None or value == "" else value

    def refuse(self, refusals: Mapping[str, tuple[object, str]]) -> None:
        """Raise for the first refused setting. ``refusals`` maps each name to whether it is refused, and why."""
        for name, (is_refused, why) in refusals.items():
            if is_refused:
                raise SettingError(name, self.value(name), why)

    def number(self, name: str) -> float:
        return as_number(name, self.value(name))

    def count(self, name: str) -> int:
        return as_count(name, self.value(name))

    def choice(self, name: str, known: list[str]) -> str:
        return as_choice(name, self.value(name), known)

    def flag(self, name: str) -> bool:
        given, default = self.settings.get(name), bool(DEFAULTS.get(name))
        if given == "" and name in DEFAULTS:
            return default
        try:
            return self.settings.getbool(name, default)
        except (ValueError, TypeError):
            raise SettingError(name, given, "but must be True or False.") from None

    def share(self, name: str) -> float:
        """Read a share below 1, which may be written as a percentage."""
        text = str(self.value(name)).strip()
        with suppress(ValueError):
            if 0 <= (share := float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)) < 1:
                return share
        raise SettingError(name, self.value(name), "but must be a share below 1, such as 0.9 or 90%.")

    def flag_or(self, name: str, *, default: bool) -> bool:
        """Read a flag whose default depends on the spider, or on another setting."""
        return default if self.value(name) is None else self.flag(name)

    def path(self, name: str) -> Path | None:
        if not (value := self.value(name)):
            return None
        if not isinstance(value, str | PathLike):
            raise SettingError(name, value, "but must be one path.")
        return Path(value).expanduser()

    def items(self, name: str) -> list[Any]:
        """Return a setting as a list. It may be a collection, a JSON list or a single value."""
        value = self.value(name)
        if isinstance(value, str):
            with suppress(ValueError):  # "[0]" is JSON too, but is meant as a pattern
                if isinstance(items := json.loads(value), list) and all(isinstance(i, str) for i in items):
                    return items
        if isinstance(value, list | tuple | set | frozenset):
            return list(value)
        return [value] if value else []

    def words(self, name: str) -> list[str]:
        return split_words(self.items(name))

    def patterns(self, name: str) -> list[re.Pattern[str]]:
        return [as_pattern(name, item) for item in self.items(name)]  # not split at commas, as in \d{1,3}

    def mapping(self, name: str) -> Mapping[Any, Any]:
        value = self.value(name) or {}
        with suppress(ValueError):
            value = json.loads(value) if isinstance(value, str) else value
        if not isinstance(value, Mapping):
            raise SettingError(name, value, r"but must be a dictionary; on the command line, a JSON object (\ is \\).")
        return value


def unknown_names(settings: BaseSettings) -> list[str]:
    """Return a warning for each unknown ``CRAWL_*`` setting."""
    return [
        f"{name} is not a known setting and has no effect. Did you mean {nearest(name.upper(), DEFAULTS)}?"
        for name in settings
        if isinstance(name, str) and name.upper().startswith("CRAWL_") and name not in DEFAULTS
    ]


def as_class(name: str, value: Any, known: Mapping[str, type[T]], base: type[T]) -> type[T]:
    if isinstance(value, str) and "." not in value:
        return known[as_choice(name, value, known, "the dotted path of a class")]
    try:
        found = load_object(value)
    except Exception as error:
        raise SettingError(name, value, f"which cannot be loaded: {type(error).__name__}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise SettingError(name, value, f"which is not a subclass of strategies.{base.__name__}.")
    return found


def parsed(name: str, value: Any, parse: Callable[[Any], T]) -> T:
    try:
        return parse(value)
    except ValueError as error:
        raise SettingError(name, value, str(error)) from None


def as_pattern(name: str, value: Any) -> re.Pattern[str]:
    try:
        return re.compile(value)
    except (re.error, TypeError) as error:
        raise SettingError(name, value, f"which is not a regular expression: {error}.") from None


def as_selector(name: str, value: Any) -> str:
    try:
        html.check_selector(str(value))
    except ValueError as error:
        raise SettingError(name, value, f"which is not a CSS selector: {error}") from None
    return str(value)


def split_words(items: Iterable[Any]) -> list[str]:
    return [word for item in items for word in re.split(r"[\s,]+", str(item)) if word]


def as_scope(name: str, words: list[str]) -> tuple[str, list[str]]:
    """Return a scope's form, and its suffixes if it has any."""
    if len(words) == 1 and "." not in words[0]:
        return as_choice(name, words[0], FORMS, "suffixes such as .gr,.cl"), []
    return "suffixes", [_as_suffix(name, word) for word in words]


def _as_suffix(name: str, word: str) -> str:
    suffix = word.lstrip("*").strip(".")
    url = urls.resolve(f"http://x.{suffix}/") if re.fullmatch(r"[^\s/:@?#*]+", suffix) else None
    if url is None or word.lower() in FORMS:
        raise SettingError(name, word, f"but must be one of {', '.join(FORMS)}, or suffixes like .gr,.cl")
    return urls.hostname(url).removeprefix("x")


def nearest(word: str, known: Iterable[str]) -> str:
    return get_close_matches(word, list(known), n=1, cutoff=0)[0]


def as_choice(name: str, value: Any, known: Iterable[str], other: str = "") -> str:
    word = str(value).strip().lower()
    if word not in known:
        choices = ", ".join(known) + (f", or {other}" if other else "")
        raise SettingError(
            name, value, f"which is not valid. Did you mean {nearest(word, known)!r}? Choices: {choices}."
        )
    return word


def as_number(name: str, value: Any) -> float:
    with suppress(ValueError, TypeError):
        if 0 <= (number := float(value or 0)) < math.inf:
            return number
    raise SettingError(name, value, "but must be a number, 0 or more, such as 2 or 0.5.")


def as_count(name: str, value: Any) -> int:
    with suppress(ValueError, TypeError, OverflowError):
        if (count := int(value or 0)) >= 0 and count == float(value or 0):
            return count
    raise SettingError(name, value, "but must be a whole number, 0 or more, such as 1000.")


def as_connections(name: str, value: Any) -> int:
    if not (count := as_count(name, value)):
        raise SettingError(name, value, "but must be at least 1.")
    return count
