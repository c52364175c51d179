"""Scrapy's settings, read and checked once into a typed object."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any, TypeVar

from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from crawlproject.formats import durations, ignores, sitemaps, urls, versions
from crawlproject.frontier.core import Policy
from crawlproject.frontier.duplicates.sieve import SieveRules
from crawlproject.frontier.hosts import Manners
from crawlproject.frontier.model import CrawlError, Mode
from crawlproject.frontier.revisit.rules import Intervals, RevisitRules
from crawlproject.frontier.scope import FORMS, ScopeRules
from strategies import RevisitPolicy, Strategy, revisit
from strategies.selection import DEFAULT, STRATEGIES
from strategies.selection.focused import Focused
from strategies.selection.historical import Historical

T = TypeVar("T")

DEFAULTS: dict[str, Any] = {
    "CRAWL_STRATEGY": DEFAULT,
    "CRAWL_PREVIOUS": None,
    "CRAWL_TOPIC": "",
    "CRAWL_COVERAGE": 0,
    "CRAWL_DIR": None,
    "CRAWL_MAX_PAGES": 0,
    "CRAWL_MAX_PAGES_PER_HOST": 0,
    "CRAWL_SCOPE": None,
    "CRAWL_ALLOW": (),
    "CRAWL_DENY": (),
    "CRAWL_BOOST": {},
    "CRAWL_ASSETS": False,
    "CRAWL_DUPLICATES": None,
    "CRAWL_DUPLICATES_EXEMPT": (),
    "CRAWL_MODE": "continue",
    "CRAWL_REVISIT": revisit.DEFAULT,
    "CRAWL_REVISIT_MIN": None,
    "CRAWL_REVISIT_MAX": None,
    "CRAWL_REVISIT_IMPORTANCE": True,
    "CRAWL_WATCH_RATE": None,
    "CRAWL_IGNORE": (),
    "CRAWL_CHECK_OFFSITE": True,
    "CRAWL_CHECK_IGNORE": (),
    "CRAWL_CHECK_IGNORE_FILE": None,
    "CRAWL_DELAY_FACTOR": 0,
    "CRAWL_MAX_WAIT": 120,
    "CRAWL_POLITENESS_KEY": "host",
    "CRAWL_ALLOW_NETWORKS": (),
    "CRAWL_BACKEND": "embedded",
    "CRAWL_NAME": None,
    "CRAWL_LEASE_SECONDS": 30,
}


_LIMITS = (
    "CRAWL_MAX_PAGES",
    "CRAWL_MAX_PAGES_PER_HOST",
    "CLOSESPIDER_TIMEOUT",
    "CLOSESPIDER_PAGECOUNT",
    "CLOSESPIDER_ITEMCOUNT",
)


class SettingError(CrawlError):
    def __init__(self, name: str, value: object, problem: str) -> None:
        super().__init__(f"{name} is {value!r}, {problem}")


@dataclass(frozen=True, kw_only=True)
class Fleet:
    """For a worker of a crawl in Redis."""

    name: str
    """Empty for the spider's."""
    lease: float
    seeds_key: str
    patience: float | None
    """Seconds to wait for seeds. As in scrapy-redis, 0 is for ever."""


@dataclass(frozen=True, kw_only=True)
class Options:
    strategy: type[Strategy]
    previous: Path | None
    topic: str
    coverage: float
    folder: Path | None
    fleet: Fleet | None
    policy: Policy
    assets: bool
    ignore: list[str]
    ignored_links: list[str]
    max_wait: float
    concurrency: int
    obey_robots: bool
    robots_agent: str
    retries: int
    retry_codes: frozenset[int]
    max_redirects: int

    @property
    def strategy_name(self) -> str:
        own = f"{self.strategy.__module__}.{self.strategy.__qualname__}"
        return next((name for name, cls in STRATEGIES.items() if cls is self.strategy), own)

    def summary(self) -> dict[str, Any]:
        """For the folder, so that its results can say which setting kept a page out."""
        policy, scope, manners = self.policy, self.policy.scope, self.policy.manners
        return {
            "strategy": self.strategy_name,
            "scope": ",".join(scope.suffixes) or scope.form,
            "allow": [pattern.pattern for pattern in scope.allow],
            "deny": [pattern.pattern for pattern in scope.deny],
            "max_depth": scope.max_depth,
            "max_url_length": scope.max_url_length,
            "max_pages": policy.max_pages,
            "max_pages_per_host": policy.max_pages_per_host,
            "delay": manners.delay,
            "delay_factor": manners.delay_factor,
            "politeness_key": manners.key,
        }

    @classmethod
    def read(cls, settings: BaseSettings, *, own_spider: bool, checks: bool = False) -> Options:
        """Raise :class:`SettingError` for the first bad value."""
        read = _Reader(settings)
        read.choice("CRAWL_BACKEND", ["embedded", "redis"])
        if checks:
            _refuse_for_check(read)
        fleet = _fleet(read) if is_shared(settings) else None
        read.number("DOWNLOAD_TIMEOUT")
        for name in ("DOWNLOAD_MAXSIZE", "CLOSESPIDER_PAGECOUNT", "CLOSESPIDER_ITEMCOUNT"):
            read.count(name)
        folder = read.value("CRAWL_DIR") or settings.get("JOBDIR")
        strategy, previous = strategy_class(read.value("CRAWL_STRATEGY")), read.value("CRAWL_PREVIOUS")
        for needy, name in ((Focused, "CRAWL_TOPIC"), (Historical, "CRAWL_PREVIOUS")):
            if issubclass(strategy, needy) and not read.value(name):
                raise SettingError("CRAWL_STRATEGY", read.value("CRAWL_STRATEGY"), f"which needs {name}.")
        return cls(
            strategy=strategy,
            previous=Path(previous).expanduser() if previous else None,
            topic=" ".join(read.words("CRAWL_TOPIC")),
            coverage=_coverage(read, strategy),
            folder=Path(folder).expanduser() if folder else None,
            fleet=fleet,
            policy=Policy(
                manners=_manners(read),
                scope=_scope(read, own_spider, checks),
                duplicates=_duplicates(read, own_spider and not checks),
                revisits=_revisits(read, has_folder=bool(folder or fleet), own_spider=own_spider),
                max_pages=read.count("CRAWL_MAX_PAGES"),
                max_pages_per_host=read.count("CRAWL_MAX_PAGES_PER_HOST"),
                may_stop_early=any(read.number(name) for name in _LIMITS),
            ),
            assets=read.flag("CRAWL_ASSETS") or checks,
            ignored_links=ignored_links(settings) if checks else [],
            ignore=[_parsed("CRAWL_IGNORE", css, _selector) for css in read.items("CRAWL_IGNORE")],
            max_wait=read.number("CRAWL_MAX_WAIT"),
            concurrency=read.count("CONCURRENT_REQUESTS"),
            obey_robots=read.flag("ROBOTSTXT_OBEY"),
            robots_agent=settings.get("ROBOTSTXT_USER_AGENT") or settings.get("USER_AGENT") or "",
            retries=read.count("RETRY_TIMES") if read.flag("RETRY_ENABLED") else 0,
            retry_codes=frozenset(_count("RETRY_HTTP_CODES", code) for code in read.words("RETRY_HTTP_CODES")),
            max_redirects=read.count("REDIRECT_MAX_TIMES") if read.flag("REDIRECT_ENABLED") else 0,
        )


def is_shared(settings: BaseSettings) -> bool:
    return str(settings["CRAWL_BACKEND"]).strip().lower() == "redis"


def idle_names(options: Options) -> list[str]:
    """A warning for each setting that the chosen strategy doesn't read. A user's own class may read any."""
    readers = {
        "CRAWL_TOPIC": (options.topic, ["focused"]),
        "CRAWL_PREVIOUS": (options.previous, ["auto", "historical"]),
    }
    strategy = next((name for name, cls in STRATEGIES.items() if cls is options.strategy), None)
    return [
        f"{name} has no effect with the strategy {strategy}. It needs CRAWL_STRATEGY={' or '.join(names)}."
        for name, (value, names) in readers.items()
        if value and strategy and strategy not in names
    ]


def unknown_names(settings: BaseSettings) -> list[str]:
    """A warning for each ``CRAWL_*`` setting that is not ours."""
    return [
        f"{name} is not a known setting and has no effect. Did you mean {_nearest(name.upper(), DEFAULTS)}?"
        for name in settings
        if isinstance(name, str) and name.upper().startswith("CRAWL_") and name not in DEFAULTS
    ]


def strategy_class(value: Any, name: str = "CRAWL_STRATEGY") -> type[Strategy]:
    return _class(name, value, STRATEGIES, Strategy)


def _class(name: str, value: Any, known: Mapping[str, type[T]], base: type[T]) -> type[T]:
    if isinstance(value, str) and "." not in value:
        return known[_choice(name, value, known, "the dotted path of a class")]
    try:
        found = load_object(value)
    except Exception as error:
        raise SettingError(name, value, f"which cannot be loaded: {type(error).__name__}: {error}") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise SettingError(name, value, f"which is not a subclass of strategies.{base.__name__}.")
    return found


def _revisits(read: _Reader, *, has_folder: bool, own_spider: bool) -> RevisitRules:
    mode = Mode(read.choice("CRAWL_MODE", list(Mode)))
    if not has_folder and (mode == Mode.REFRESH or (mode == Mode.WATCH and not own_spider)):
        raise SettingError("CRAWL_MODE", mode.value, "which needs CRAWL_DIR: the folder of the crawl to keep fresh.")
    if mode != Mode.CONTINUE and read.value("CRAWL_COVERAGE"):
        raise SettingError("CRAWL_MODE", mode.value, "which CRAWL_COVERAGE would stop at once. Remove one of the two.")
    if mode == Mode.WATCH and read.count("CRAWL_MAX_PAGES_PER_HOST"):
        raise SettingError("CRAWL_MODE", mode.value, "so CRAWL_MAX_PAGES_PER_HOST would end a host's visits for good.")
    rate, least = read.value("CRAWL_WATCH_RATE"), _intervals(read, "CRAWL_REVISIT_MIN")
    greatest = _intervals(read, "CRAWL_REVISIT_MAX")
    if any(least[pattern] > greatest[pattern] for pattern in least.keys() & greatest.keys()):
        raise SettingError("CRAWL_REVISIT_MIN", read.value("CRAWL_REVISIT_MIN"), "which is above CRAWL_REVISIT_MAX.")
    if mode == Mode.WATCH and rate is None:  # else a site of ten pages would be fetched every ten seconds
        least = {**least, re.compile(""): least.get(re.compile(""), 3600.0)}
    return RevisitRules(
        mode=mode,
        policy=_class("CRAWL_REVISIT", read.value("CRAWL_REVISIT"), revisit.POLICIES, RevisitPolicy),
        least=least,
        greatest=greatest,
        by_importance=read.flag("CRAWL_REVISIT_IMPORTANCE"),
        rate=1.0 if rate is None else _parsed("CRAWL_WATCH_RATE", rate, durations.per_second),
    )


def _intervals(read: _Reader, name: str) -> Intervals:
    """One duration for all URLs, or ``{pattern: duration}``. The empty pattern is for the rest."""
    value = read.value(name)
    if value is None:
        return {}
    by_pattern = read.mapping(name) if isinstance(value, Mapping) or str(value).lstrip()[:1] == "{" else {"": value}
    return {
        _pattern(name, pattern): _parsed(f"{name}[{pattern!r}]" if pattern else name, duration, durations.seconds)
        for pattern, duration in sorted(by_pattern.items(), key=lambda item: item[0] == "")
    }


def _selector(css: Any) -> str:
    try:
        versions.check_selector(str(css))
    except ValueError as error:
        raise ValueError(f"which is not a CSS selector: {error}") from None
    return str(css)


def _parsed(name: str, value: Any, parse: Callable[[Any], T]) -> T:
    try:
        return parse(value)
    except ValueError as error:
        raise SettingError(name, value, str(error)) from None


def _refuse_for_check(read: _Reader) -> None:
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
    for name, (is_refused, why) in refusals.items():
        if is_refused:
            raise SettingError(name, read.value(name), why)


def ignored_links(settings: BaseSettings) -> list[str]:
    """A check's ignore list, from its setting and its file."""
    read, name = _Reader(settings), "CRAWL_CHECK_IGNORE_FILE"
    found = [("CRAWL_CHECK_IGNORE", str(item).strip()) for item in read.items("CRAWL_CHECK_IGNORE")]
    if file := read.value(name):
        try:
            data = Path(file).expanduser().read_bytes()
            text = data.decode(sitemaps.wide_encoding(data) or "utf-8-sig")
        except OSError as error:
            raise SettingError(name, str(file), f"which cannot be read: {error.strerror}.") from None
        except UnicodeError:
            raise SettingError(name, str(file), "which is not UTF-8 text. Save it as that.") from None
        found += [(f"Line {line} of {file}", entry) for line, entry in ignores.entries(text)]
    for place, entry in found:
        _parsed(place, entry, lambda one: ignores.IgnoreList([one]))
    return [entry for _, entry in found]


def _fleet(read: _Reader) -> Fleet:
    refusals = {
        "CRAWL_POLITENESS_KEY": (
            str(read.value("CRAWL_POLITENESS_KEY")).strip().lower() == "ip",
            "which cannot hold across workers: a host has its worker before its address is known. Use host or domain.",
        ),
        "CRAWL_COVERAGE": (read.value("CRAWL_COVERAGE") not in (0, "0"), "but no worker knows what all have covered."),
    }
    for name, (is_refused, why) in refusals.items():
        if is_refused:
            raise SettingError(name, read.value(name), why)
    if not 1 <= (lease := read.number("CRAWL_LEASE_SECONDS")) <= 86_400:
        raise SettingError("CRAWL_LEASE_SECONDS", read.value("CRAWL_LEASE_SECONDS"), "but must be from 1 to 86400.")
    if not re.fullmatch(r"(?:\w[\w.:-]{0,99})?", name := str(read.value("CRAWL_NAME") or "")):
        raise SettingError("CRAWL_NAME", name, "but must be up to 100 letters, digits and marks such as - _ . :")
    waits = read.value("MAX_IDLE_TIME_BEFORE_CLOSE") is not None
    return Fleet(
        name=name,
        lease=lease,
        seeds_key=str(read.value("REDIS_START_URLS_KEY") or "%(name)s:start_urls"),
        patience=read.number("MAX_IDLE_TIME_BEFORE_CLOSE") if waits else None,
    )


def _coverage(read: _Reader, strategy: type[Strategy]) -> float:
    name = "CRAWL_COVERAGE"
    text, share = str(read.value(name)).strip(), math.nan
    with suppress(ValueError):
        share = float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 <= share < 1:
        raise SettingError(name, read.value(name), "but must be a share below 1, such as 0.9 or 90%.")
    if share and strategy.satisfied is Strategy.satisfied:
        raise SettingError(name, read.value(name), "which needs CRAWL_STRATEGY=rankmass.")
    return share


def _manners(read: _Reader) -> Manners:
    slots = {}
    for key, slot in read.mapping("DOWNLOAD_SLOTS").items():
        if not isinstance(slot, Mapping):
            raise SettingError(f"DOWNLOAD_SLOTS[{key!r}]", slot, 'but must be like {"delay": 2}.')
        checks = {"delay": _number, "jitter": _number, "concurrency": _connections}
        slots[key] = {k: checks[k](f"DOWNLOAD_SLOTS[{key!r}][{k!r}]", v) for k, v in slot.items() if k in checks}
    # Scrapy's default jitter goes both ways. Ours only adds, so it would slow every project by a quarter.
    wants_jitter = read.settings.getpriority("DOWNLOAD_DELAY_JITTER")
    name = "CONCURRENT_REQUESTS_PER_DOMAIN"
    return Manners(
        key=read.choice("CRAWL_POLITENESS_KEY", ["host", "domain", "ip"]),
        delay=read.number("DOWNLOAD_DELAY"),
        delay_factor=read.number("CRAWL_DELAY_FACTOR"),
        jitter=read.number("DOWNLOAD_DELAY_JITTER") if wants_jitter else 0.0,
        concurrency=_connections(name, read.value(name)),
        slots=slots,
    )


def _scope(read: _Reader, own_spider: bool, checks: bool) -> ScopeRules:
    words = read.words("CRAWL_SCOPE") or ["domain" if own_spider else "any"]
    if len(words) == 1 and "." not in words[0]:
        form, suffixes = _choice("CRAWL_SCOPE", words[0], FORMS, "suffixes such as .gr,.cl"), []
    else:
        form, suffixes = "suffixes", [_suffix(word) for word in words]
    boost = {}
    for pattern, value in read.mapping("CRAWL_BOOST").items():
        if not (factor := _number(f"CRAWL_BOOST[{pattern!r}]", value)):
            raise SettingError(f"CRAWL_BOOST[{pattern!r}]", value, "but must be above 0. CRAWL_DENY skips URLs.")
        boost[_pattern("CRAWL_BOOST", pattern)] = factor
    networks = [_network(word) for word in read.words("CRAWL_ALLOW_NETWORKS")]
    return ScopeRules(
        form=form,
        suffixes=suffixes,
        allow=read.patterns("CRAWL_ALLOW"),
        deny=read.patterns("CRAWL_DENY"),
        boost=boost,
        # Other spiders choose their own links, and Scrapy's spider middlewares apply these limits to them.
        max_depth=read.count("DEPTH_LIMIT") if own_spider else 0,
        max_url_length=read.count("URLLENGTH_LIMIT") if own_spider else 0,
        skip_media=own_spider,
        obey_nofollow=read.flag("ROBOTSTXT_OBEY") and not checks,
        checks=checks,
        checks_off_site=checks and read.flag("CRAWL_CHECK_OFFSITE"),
        networks=networks if own_spider else None,
    )


def _duplicates(read: _Reader, own_spider: bool) -> SieveRules:
    enabled = own_spider if read.value("CRAWL_DUPLICATES") is None else read.flag("CRAWL_DUPLICATES")
    return SieveRules(enabled=enabled, exempt=read.patterns("CRAWL_DUPLICATES_EXEMPT"))


def _suffix(word: str) -> str:
    name = word.lstrip("*").strip(".")
    url = urls.resolve(f"http://x.{name}/") if re.fullmatch(r"[^\s/:@?#*]+", name) else None
    if url is None or word.lower() in FORMS:
        raise SettingError("CRAWL_SCOPE", word, f"but must be one of {', '.join(FORMS)}, or suffixes like .gr,.cl")
    return urls.hostname(url).removeprefix("x")


def _network(word: str) -> IPv4Network | IPv6Network:
    try:
        return ip_network(word, strict=False)
    except ValueError:
        raise SettingError("CRAWL_ALLOW_NETWORKS", word, "but must list networks like 10.0.0.0/8.") from None


def _pattern(name: str, value: Any) -> re.Pattern[str]:
    try:
        return re.compile(value)
    except (re.error, TypeError) as error:
        raise SettingError(name, value, f"which is not a regular expression: {error}.") from None


def _nearest(word: str, known: Iterable[str]) -> str:
    return get_close_matches(word, list(known), n=1, cutoff=0)[0]


def _choice(name: str, value: Any, known: Iterable[str], other: str = "") -> str:
    word = str(value).strip().lower()
    if word not in known:
        choices = ", ".join(known) + (f", or {other}" if other else "")
        raise SettingError(
            name, value, f"which is not valid. Did you mean {_nearest(word, known)!r}? Choices: {choices}."
        )
    return word


def _number(name: str, value: Any) -> float:
    with suppress(ValueError, TypeError):
        if 0 <= (number := float(value or 0)) < math.inf:
            return number
    raise SettingError(name, value, "but must be a number, 0 or more, such as 2 or 0.5.")


def _count(name: str, value: Any) -> int:
    with suppress(ValueError, TypeError, OverflowError):
        if (count := int(value or 0)) >= 0 and count == float(value or 0):
            return count
    raise SettingError(name, value, "but must be a whole number, 0 or more, such as 1000.")


def _connections(name: str, value: Any) -> int:
    if not (count := _count(name, value)):
        raise SettingError(name, value, "but must be at least 1.")
    return count


class _Reader:
    """A value may be a Python object from ``settings.py`` or a string from ``-s``."""

    def __init__(self, settings: BaseSettings) -> None:
        self.settings = settings

    def value(self, name: str) -> Any:
        value = self.settings.get(name)
        return DEFAULTS.get(name) if value is None or value == "" else value

    def number(self, name: str) -> float:
        return _number(name, self.value(name))

    def count(self, name: str) -> int:
        return _count(name, self.value(name))

    def choice(self, name: str, known: list[str]) -> str:
        return _choice(name, self.value(name), known)

    def flag(self, name: str) -> bool:
        try:
            return self.settings.getbool(name, bool(DEFAULTS.get(name)))
        except (ValueError, TypeError):
            raise SettingError(name, self.value(name), "but must be True or False.") from None

    def items(self, name: str) -> list[Any]:
        value = self.value(name)
        if isinstance(value, str):
            with suppress(ValueError):  # "[0]" is JSON too, but is meant as a pattern
                if isinstance(items := json.loads(value), list) and all(isinstance(i, str) for i in items):
                    return items
        return list(value) if isinstance(value, list | tuple | set | frozenset) else [value] if value else []

    def words(self, name: str) -> list[str]:
        return [word for item in self.items(name) for word in re.split(r"[\s,]+", str(item)) if word]

    def patterns(self, name: str) -> list[re.Pattern[str]]:
        return [_pattern(name, item) for item in self.items(name)]  # not split at commas, as in \d{1,3}

    def mapping(self, name: str) -> Mapping[Any, Any]:
        value = self.value(name) or {}
        with suppress(ValueError):
            value = json.loads(value) if isinstance(value, str) else value
        if not isinstance(value, Mapping):
            raise SettingError(name, value, r"but must be a dictionary; on the command line, a JSON object (\ is \\).")
        return value
