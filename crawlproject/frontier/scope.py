"""Which URLs belong to the crawl."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from ipaddress import IPv4Network, IPv6Network

from crawlproject.formats import addresses, urls
from crawlproject.frontier.model import Kind, Reason

FORMS = ("prefix", "host", "domain", "any")
MAX_SITEMAP_NESTING = 5

# Large files that hold no text and no links.
_MEDIA = re.compile(
    r"[^?]*//[^?]*/[^?]*\.(?:3gp|7z|aac|aiff|apk|avi|bz2|cab|deb|dmg|exe|flac|flv|img|iso|jar|m4a|m4v|mkv|mov|mp3"
    r"|mp4|mpe?g|msi|og[agv]|opus|rar|rpm|tar|tar\.gz|tgz|wav|webm|whl|wm[av]|xz|zip|zst)(?:\?|$)",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class ScopeRules:
    """The user's settings for the scope. The defaults admit everything."""

    form: str = "any"
    """One of ``FORMS``, or ``suffixes``."""
    suffixes: Sequence[str] = ()
    allow: Sequence[re.Pattern[str]] = ()
    deny: Sequence[re.Pattern[str]] = ()
    boost: Mapping[re.Pattern[str], float] = field(default_factory=dict)
    max_depth: int = 0
    max_url_length: int = 0
    skip_media: bool = False
    obey_nofollow: bool = False
    networks: Sequence[IPv4Network | IPv6Network] | None = None
    """The non-public networks that may be reached; ``None`` for all."""

    def fingerprint(self) -> str:
        """Changes when the rules might judge some URL differently."""
        patterns = [[pattern.pattern for pattern in group] for group in (self.allow, self.deny)]
        boosts = {pattern.pattern: factor for pattern, factor in self.boost.items()}
        limits = self.max_depth, self.max_url_length, self.skip_media, self.obey_nofollow
        return repr((self.form, list(self.suffixes), patterns, boosts, limits, self.networks))


class Scope:
    """The rules, applied to the seeds so far."""

    def __init__(self, rules: ScopeRules) -> None:
        self.rules = rules
        self.growth = 0
        """Counts the times that a seed has widened the scope."""
        self._folders: dict[str, tuple[str, ...]] = {}
        self._seed_names: set[str] = set()
        self.seed_addresses: set[str] = set()

    def add_seed(self, url: str, *, named_by_user: bool) -> None:
        origin = urls.origin(url)
        if not origin:
            return
        name = urls.hostname(origin)
        if named_by_user and self.rules.networks is not None and name not in self._seed_names:
            self._seed_names.add(name)
            if (address := addresses.literal(name)) is not None:
                self.seed_addresses.add(str(address))
                self.growth += 1
        if self.rules.form in ("prefix", "host", "domain"):
            path = _path(url).partition("?")[0]
            folder = path[: path.rfind("/") + 1] if self.rules.form == "prefix" else "/"
            folders = self._folders.get(place := self._place(origin), ())
            if not folder.startswith(folders):
                self._folders[place] = (*folders, folder)
                self.growth += 1

    def _place(self, origin: str) -> str:
        name = urls.hostname(origin)
        if "." not in name or addresses.literal(name) is not None:
            # A machine rather than a site: its other ports are other services.
            return origin.partition("://")[2]
        return urls.registered_domain(name) if self.rules.form == "domain" else name

    def judge(self, url: str, origin: str, kind: int, depth: int, *, seed: bool = False) -> Reason:
        """Why a URL is to be skipped, if it is. ``seed`` is for where a seed redirects to."""
        rules = self.rules
        if 0 < rules.max_url_length < len(url):
            return Reason.URL_TOO_LONG
        if kind == Kind.UNWANTED and rules.obey_nofollow:
            return Reason.NOFOLLOW
        is_link = kind in (Kind.PAGE, Kind.UNWANTED) and not seed
        if is_link and rules.form != "any" and not self._contains(url, origin):
            return Reason.OUT_OF_SCOPE
        if rules.networks is not None:
            address = addresses.literal(urls.hostname(origin))
            if address is not None and not self.may_connect("", str(address)):
                return Reason.PRIVATE_ADDRESS
        if rules.deny and any(pattern.search(url) for pattern in rules.deny):
            return Reason.DENIED
        if kind == Kind.SITEMAP and depth > MAX_SITEMAP_NESTING:
            return Reason.TOO_DEEP
        if is_link:
            if rules.allow and not any(pattern.search(url) for pattern in rules.allow):
                return Reason.NOT_ALLOWED
            if rules.skip_media and _MEDIA.match(url):
                return Reason.MEDIA_FILE
            if 0 < rules.max_depth < depth:
                return Reason.TOO_DEEP
        return Reason.NONE

    def _contains(self, url: str, origin: str) -> bool:
        if not origin:
            return False
        if self.rules.form == "suffixes":
            return f".{urls.hostname(origin)}".endswith(tuple(self.rules.suffixes))
        folders = self._folders.get(self._place(origin))
        return folders is not None and (self.rules.form != "prefix" or _path(url).startswith(folders))

    def boost(self, url: str) -> float:
        factor = 1.0
        for pattern, value in self.rules.boost.items():
            if pattern.search(url):
                factor *= value
        return min(max(factor, 1e-30), 1e30)

    def may_connect(self, name: str, address: str) -> bool:
        """Whether a host name may be reached at an address. A seed's address is noted here, and allowed."""
        if self.rules.networks is None or addresses.is_public(address):
            return True
        ip = addresses.literal(address)
        if ip is None:
            return False
        if name in self._seed_names and str(ip) not in self.seed_addresses:
            self.seed_addresses.add(str(ip))
            self.growth += 1
        return str(ip) in self.seed_addresses or any(ip in network for network in self.rules.networks)


def _path(url: str) -> str:
    start = url.find("/", url.find("//") + 2)
    return url[start:] if start >= 0 else "/"
