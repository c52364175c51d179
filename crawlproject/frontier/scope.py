"""Which URLs belong to the crawl."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from ipaddress import IPv4Network, IPv6Network
from urllib.parse import unquote

from crawlproject.formats import addresses, urls
from crawlproject.formats.url_map import UrlMap
from crawlproject.frontier import moves
from crawlproject.frontier.owners import BELOW, END, HOP, SiteMap
from crawlproject.frontier.places import as_folder, folder_of, folders, literal_address, path_of, place_of
from crawlproject.frontier.sites import Sites, SiteSettings
from crawlproject.model import Kind, Reason

FORMS = ("prefix", "host", "domain", "any")
_FOLLOWING_FORMS = ("prefix", "host", "domain")  # those that depend on the seeds
MAX_NESTING = 5  # of sitemaps in indexes, and of style sheets that import each other
MAX_USELESS_SITEMAPS = 50

# Large files that hold no text and no links.
_MEDIA = re.compile(
    r"3gp|7z|aac|aiff|apk|avi|bz2|cab|deb|dmg|exe|flac|flv|img|iso|jar|m4a|m4v|mkv|mov|mp3"
    r"|mp4|mpe?g|msi|og[agv]|opus|rar|rpm|tar|tgz|wav|webm|whl|wm[av]|xz|zip|zst",
    re.IGNORECASE,
)


@dataclass(frozen=True, kw_only=True)
class ScopeSettings:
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
    checks_off_site: bool | None = None
    """Whether a link check asks for URLs on other sites. ``None`` in any other crawl."""
    check_map: UrlMap = field(default_factory=UrlMap)
    """The live addresses for which a link check asks a build."""
    sites: Sites = field(default_factory=Sites)
    takes_all_others: bool = False
    """Whether a page of no site is in scope wherever it is found, as when a spider chooses its own links."""

    def fingerprint(self) -> str:
        """Return a value that changes when the settings might judge some URL differently."""
        patterns = [[pattern.pattern for pattern in group] for group in (self.allow, self.deny)]
        boosts = {pattern.pattern: factor for pattern, factor in self.boost.items()}
        limits = self.max_depth, self.max_url_length, self.skip_media, self.obey_nofollow
        check = [] if self.checks_off_site is None else [self.checks_off_site, *self.check_map.pairs]
        sites = [self.sites.fingerprint] if self.sites else []
        return repr((self.form, list(self.suffixes), patterns, boosts, limits, self.networks, *check, *sites))


class Scope:
    """Decides which URLs belong to the crawl, from the settings and the seeds so far."""

    def __init__(self, settings: ScopeSettings) -> None:
        self.settings = settings
        self._given_deny = settings.deny
        self.also_denied: Sequence[re.Pattern[str]] = ()
        self.growth = len(settings.sites)
        """Counts the times that a seed has widened the scope."""
        self.seed_addresses: set[str] = set()
        self._seed_names: set[str] = set()
        self._places: set[str] = set()
        """Domains, hosts, or hosts with a folder, by the form."""
        self._below: set[str] = set()
        """Hosts with a folder, whatever the form. Seeds have redirected into them."""
        self._seed_of: dict[int, str] = {}
        """The seed that has redirected to each URL, by that URL's key."""
        self._arrived: set[str] = set()
        self._folder_names: set[str] = set()
        self._useless_sitemaps = Counter[str]()
        self._has_sites = bool(settings.sites)
        rest = SiteSettings(form=settings.form, suffixes=settings.suffixes)
        self.site_map = SiteMap(settings.sites, rest, self._site_grew)
        """With ``CRAWL_SITES``, it takes the place of ``_places``."""
        for site in settings.sites:
            if site.form == "prefix":
                self._folder_names.update(
                    word for seed in site.addresses for word in _words(folder_of(as_folder(seed)))
                )

    def _site_grew(self, kind: str, value: str) -> None:
        self.growth += 1
        self._grew(kind, value)

    def deny_also(self, patterns: Sequence[re.Pattern[str]]) -> None:
        """Deny these patterns besides those that the scope was made with, in place of those of the last call."""
        self.also_denied = patterns
        self.settings = replace(self.settings, deny=list(dict.fromkeys([*self._given_deny, *patterns])))

    def _grew(self, kind: str, value: str) -> None:
        """See each way in which the scope grows. A worker's scope tells the others, who :meth:`replay` it."""

    def replay(self, kind: str, value: str) -> None:
        if kind == "redirect":
            key, _, seed = value.partition(" ")
            self._lead(int(key), seed)
        elif kind not in (HOP, END, BELOW):
            adders = {
                "name": self._add_name,
                "page": self.widen,
                "folder": self._add_below,
                "address": self.add_address,
            }
            adders[kind](value)
        elif self._has_sites:
            self.site_map.replay(kind, value)
        elif kind == END:  # from a run that had sites
            self.widen(value.partition(" ")[2])
        elif kind == BELOW:
            self._add_below(value.partition(" ")[2])

    def add_seed(self, url: str) -> None:
        """Add a seed that the user named, which may also be at a non-public address."""
        name = urls.hostname(url)
        if name and self.settings.networks is not None:
            self._add_name(name)
        if self._has_sites:
            self.site_map.add_seed(url)
        else:
            self.widen(as_folder(url) if self.settings.form == "prefix" else url)

    def _add_name(self, name: str) -> None:
        if name not in self._seed_names:
            self._seed_names.add(name)
            self._grew("name", name)
            self.may_connect(name, name)

    def add_address(self, address: str) -> None:
        if address not in self.seed_addresses:
            self.seed_addresses.add(address)
            self.growth += 1
            self._grew("address", address)

    def widen(self, url: str) -> None:
        """Take in the domain, host or folder of a seed."""
        form, origin = self.settings.form, urls.origin(url)
        if self._has_sites:
            self.site_map.widen(url)
        elif origin and form in _FOLLOWING_FORMS and not self._is_in_place(url, origin):
            folder = folder_of(url) if form == "prefix" else ""
            self._places.add(place_of(origin, form) + folder)
            self._folder_names.update(_words(folder))
            self._grew("page", url.partition("?")[0])
            self.growth += 1

    def follow(self, source: str, target: str) -> None:
        """Note that a seed, or a hop on its way, redirects to ``target``."""
        if self._has_sites:
            self.site_map.follow(source, target)
        if self._has_sites or self.settings.form in _FOLLOWING_FORMS:
            self._lead(urls.key(target), self.seed_of(source) or source)

    def _lead(self, key: int, seed: str) -> None:
        if key not in self._seed_of:
            self._seed_of[key] = seed
            self._grew("redirect", f"{key} {seed}")

    def seed_of(self, url: str) -> str | None:
        """Return the seed whose redirects have led to a URL, if that is known."""
        return self._seed_of.get(urls.key(url))

    def takes_in(self, url: str) -> bool:
        """Return whether a page would be in scope if no seed had led to it."""
        origin = urls.origin(url)
        if self._has_sites:
            return self.site_map.by_scope(url, origin) is not None
        return self.settings.form == "any" or self.contains(url, origin)

    def arrive(self, seed: str, end: str) -> str:
        """Widen the scope, as a seed's redirects have ended at a page. Return what to tell the user, if anything."""
        origin, site = urls.origin(end), self.site_map.of_seed(end)
        form = site.form if self._has_sites else self.settings.form
        if self._has_sites:
            is_settled = form == "suffixes" or self.site_map.by_scope(end, origin) is site
        else:
            is_settled = form not in _FOLLOWING_FORMS or self._is_in_place(end, origin)
        if is_settled or not origin or end in self._arrived:
            return ""
        self._arrived.add(end)
        growth, addition = self.growth, moves.addition(seed, end, form)
        if addition and self._has_sites:
            self.site_map.claim(site, addition.url, is_below=addition.is_below)
        elif addition and addition.is_below:
            self._add_below(addition.url)
        elif addition:
            self.widen(addition.url)
        # A query may hold a login's tokens.
        news = f"{seed.partition('?')[0]} redirects to {end.partition('?')[0]}"
        if addition and self.growth > growth:
            return f"{news}, so the scope now takes in {addition.describe(form)}"
        return "" if self.takes_in(end) else f"{news}, which adds nothing to the scope"

    def _add_below(self, url: str) -> None:
        """Take in a folder, with the page that has its name."""
        folder = place_of(urls.origin(url), "host") + folder_of(url)
        if folder not in self._below:
            self._below.add(folder)
            self._folder_names.update(_words(folder_of(url)))
            self._grew("folder", url)
            self.growth += 1

    def judge(
        self, url: str, origin: str, kind: int, depth: int, *, seed: bool = False, owner: SiteSettings | None = None
    ) -> Reason:
        """Return why a URL is to be skipped, if it is.

        ``seed`` is for where a seed redirects to. An asset's or a sitemap's ``depth`` is its nesting.
        With ``CRAWL_SITES``, ``owner`` is the URL's site, and a page without one is out of scope.
        """
        settings = self.settings
        if 0 < settings.max_url_length < len(url):
            return Reason.URL_TOO_LONG
        if kind == Kind.UNWANTED and settings.obey_nofollow:
            return Reason.NOFOLLOW
        is_page = kind in (Kind.PAGE, Kind.UNWANTED)
        if is_page and not seed and owner is None:
            if self._has_sites and not settings.takes_all_others:
                return Reason.OUT_OF_SCOPE
            if settings.form != "any" and not self.contains(url, origin):
                return Reason.OUT_OF_SCOPE
        if settings.networks is not None and origin:
            if not urls.can_exist(origin):
                return Reason.MALFORMED
            if (address := literal_address(origin)) and not self.may_connect("", address):
                return Reason.PRIVATE_ADDRESS
        if settings.deny and any(matches(pattern, url) for pattern in settings.deny):
            return Reason.DENIED
        if owner and owner.deny and any(matches(pattern, url) for pattern in owner.deny):
            return Reason.DENIED
        if not is_page:
            if (
                kind == Kind.SITEMAP
                and self._useless_sitemaps[origin] >= MAX_USELESS_SITEMAPS
                and not self._is_promising(url)
            ):
                return Reason.OUT_OF_SCOPE
            return Reason.TOO_DEEP if depth > MAX_NESTING and kind != Kind.CHECK_ONLY else Reason.NONE
        if not seed:
            allow = settings.allow if owner is None or owner.allow is None else owner.allow
            if allow and not any(matches(pattern, url) for pattern in allow):
                return Reason.NOT_ALLOWED
            if settings.skip_media and is_media(url, origin):
                return Reason.MEDIA_FILE
            if 0 < self.max_depth(owner) < depth:
                return Reason.TOO_DEEP
        return Reason.NONE

    def max_depth(self, owner: SiteSettings | None) -> int:
        return self.settings.max_depth if owner is None or owner.depth is None else owner.depth

    def checks_instead(self, reason: int) -> bool:
        """Return whether a URL that is not read for this reason is still asked for, as in a link check."""
        return False

    def contains(self, url: str, origin: str) -> bool:
        if self._is_in_place(url, origin):
            return True
        if not self._below or not origin:
            return False
        host = place_of(origin, "host")
        return any(host + folder in self._below for folder in folders(path_of(url) + "/"))

    def _is_in_place(self, url: str, origin: str) -> bool:
        form = self.settings.form
        if not origin:
            return False
        if form == "suffixes":
            return f".{urls.hostname(origin)}".endswith(tuple(self.settings.suffixes))
        place = place_of(origin, form)
        if form == "prefix":
            return any(place + folder in self._places for folder in folders(path_of(url)))
        return place in self._places

    def read_sitemap(self, origin: str, owner: SiteSettings | None, *, useful: bool) -> bool:
        """Note whether a sitemap listed any page in scope. Return whether its site has just reached the limit.

        A crawl of one folder would otherwise end by reading the thousands of sitemaps of a whole large site.
        """
        if (owner or self.settings).form != "prefix" or self._useless_sitemaps[origin] == MAX_USELESS_SITEMAPS:
            return False
        self._useless_sitemaps[origin] = 0 if useful else self._useless_sitemaps[origin] + 1
        return self._useless_sitemaps[origin] == MAX_USELESS_SITEMAPS

    def _is_promising(self, sitemap: str) -> bool:
        """Return whether a sitemap is named after a folder in scope, as "/sitemap-docs-2.xml" is after "/docs/"."""
        return not self._folder_names.isdisjoint(_words(path_of(sitemap)))

    def boost(self, url: str) -> float:
        factor = 1.0
        for pattern, value in self.settings.boost.items():
            if matches(pattern, url):
                factor *= value
        return min(max(factor, 1e-30), 1e30)

    def may_connect(self, name: str, address: str) -> bool:
        """Whether a host name may be reached at an address. A seed's address is noted here, and allowed."""
        if self.settings.networks is None:
            return True
        if (ip := addresses.literal(address)) is None:
            return False
        if addresses.is_public(address):
            self._seed_names.discard(name)  # an off-site name, which must not be able to turn inwards later
            return True
        if address in self.seed_addresses:
            return True
        if name in self._seed_names:
            self.add_address(str(ip))
        return str(ip) in self.seed_addresses or any(ip in network for network in self.settings.networks)


def _words(path: str) -> list[str]:
    return re.findall(r"[a-z]{2,}", path.lower())


def is_media(url: str, origin: str) -> bool:
    path = url.partition("#")[0].partition("?")[0][len(origin) :]
    return path.endswith(".tar.gz") or _MEDIA.fullmatch(path, path.rfind(".") + 1) is not None


def matches(pattern: re.Pattern[str], url: str) -> bool:
    """Return whether a pattern is found in a URL. One such as "/café/" is tried on the unescaped URL."""
    url = url.removeprefix(urls.REDACTED)
    return pattern.search(url if pattern.pattern.isascii() else unquote(url)) is not None
