"""Sites and hosts: who is asked, and when they may be asked again."""

import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, ClassVar

from crawlproject.formats import urls
from crawlproject.frontier.queue import Queue
from crawlproject.frontier.sites import SiteSettings
from strategies.contract import Ids
from strategies.politeness import MAX_BACKOFF, arrival_allowance, backoff, gap

MAX_PAUSE = 86_400.0


@dataclass(frozen=True, kw_only=True)
class PolitenessSettings:
    """The user's politeness settings."""

    key: str = "host"
    delay: float = 0.0
    delay_factor: float = 0.0
    jitter: float = 0.0
    concurrency: int = 1
    slots: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    """Other values of ``delay``, ``jitter`` and ``concurrency`` for some hosts."""


@dataclass(slots=True, eq=False)
class Host:
    """The queue and the clock of one politeness key. Waiting happens here, never in a download slot."""

    STORED: ClassVar = ("contact", "response_time", "crawl_delays", "paused_until", "trouble", "spent", "fetched")

    number: int
    key: str
    delay: float
    delay_factor: float
    jitter: float
    concurrency: int
    queue: Queue = field(default_factory=Queue)

    contact: float = -MAX_PAUSE
    """By when the server had surely received our latest request. The gap counts from here."""
    response_time: float = 0.0
    crawl_delays: dict[str, float] | None = None
    throttle: float = 0.0
    """A delay that something else asks for, such as AutoThrottle."""
    new_delay: float | None = None
    max_pages: int | None = None
    """Set while the crawl runs, in place of ``delay`` and of the budget that each host has."""
    stretch: float = 1.0
    """The factor by which jitter lengthens its current delay."""
    paused_until: float = 0.0
    trouble: str = ""
    """Why it last paused, until it answers properly again."""
    refusals: int = 0
    """How many times in a row it has answered 429 without saying for how long."""
    transfers: int = 0
    sent: int = 0
    waiting: int = 0

    leases: int = 0
    lease_limit: int = sys.maxsize
    """At most this many leases at once, however many connections are allowed."""
    unsent: int = 0
    is_preparing: bool = False
    is_leaving: bool = False
    """It is about to go to another worker."""
    listing: tuple[Any, ...] | None = None
    """Its valid entry in one of the heaps of :class:`Queues`."""
    spent: int = 0
    reserved: int = 0
    fetched: int = 0
    """How many of its pages have been finished, in all runs."""
    owners: set[SiteSettings] | None = None
    """The sites of ``CRAWL_SITES`` that it serves."""
    spent_by_site: dict[str, int] | None = None
    """Their parts of ``spent``, by name. It is stored if there are any."""
    slot_delay: float = 0.0
    """What ``DOWNLOAD_SLOTS`` asks for it, which no site's delay lowers."""

    @property
    def crawl_delay(self) -> float:
        return max(self.crawl_delays.values()) if self.crawl_delays else 0.0

    @property
    def least_delay(self) -> float:
        """The delay that the user has asked for."""
        return self.delay if self.new_delay is None else self.new_delay

    @property
    def gap(self) -> float:
        delay = max(self.least_delay * self.stretch, self.throttle)
        return gap(delay, self.crawl_delay, self.delay_factor, self.response_time)

    @property
    def connections(self) -> int:
        return 1 if self.crawl_delays else self.concurrency

    @property
    def ready_at(self) -> float:
        return max(self.contact + self.gap, self.paused_until)

    @property
    def complaint(self) -> str:
        """Return why the host itself keeps us waiting. Empty while we only keep our own gap."""
        if self.trouble:
            return self.trouble
        if self.crawl_delay > self.least_delay:
            return f"its robots.txt asks for {self.crawl_delay:g} s between requests"
        return ""

    @property
    def busy(self) -> bool:
        """Whether another lease would have to wait for something other than time."""
        if self.is_preparing or self.is_leaving or self.waiting or self.leases >= self.lease_limit:
            return True
        if max(self.leases, self.transfers) >= self.connections:
            return True
        return self.unsent > 0 and self.gap > 0


@dataclass(slots=True, eq=False)
class Site:
    """A scheme, host name and port, reached through one download slot. It is what can be down."""

    STORED: ClassVar = (
        "origin",
        "slot",
        "address",
        "paused_until",
        "trouble",
        "failures",
        "good_page",
        "listings",
        "lifetimes",
        "validators",
        "doubt",
        "not_found",
    )

    id: int
    origin: str
    slot: str | None = None
    address: str | None = None
    paused_until: float = 0.0
    trouble: str = ""
    failures: int = 0
    """How many times in a row it has been found down."""
    good_page: int | None = None
    """The id of the latest page that it served."""
    listings: Sequence[float] | None = None
    lifetimes: Sequence[float] | None = None
    """How true its sitemaps' dates and its cache headers have proved."""
    validators: dict[str, Any] | None = None
    """Which of its validators bring a 304, as JSON data."""

    doubt: dict[str, Any] | None = None
    """What it answers in place of its pages, and since when, as JSON data. It is asked again before any lease."""
    not_found: int | None = None
    """A hash of the page that it shows for a missing address, if it does so with status 200."""
    host: Host | None = None
    noted: Host | None = None
    """The host that :class:`HostIndex` has for it."""
    prepared_until: float = 0.0
    held: list[Ids] | None = None
    """Its URLs that are out of their host's queue while it is paused."""
    lasting: bool = False
    """Whether its trouble is one that waiting does not mend, such as a bad certificate."""
    worked_at: float = 0.0
    """When the latest request left that it answered properly."""

    def is_down(self, now: float) -> bool:
        return bool(self.trouble) and self.paused_until > now


class Hosts:
    """Makes each site and host once, and remembers which have changed since the last commit."""

    def __init__(self, politeness: PolitenessSettings, clock: Callable[[], float]) -> None:
        self.politeness = politeness
        self.clock = clock
        self.sites: list[Site] = []
        self.hosts: list[Host] = []
        self.transfers = 0
        self.changed_sites: set[Site] = set()
        self.changed_hosts: set[Host] = set()
        self.to_reschedule: set[Host] = set()
        """The hosts whose place in the queues may have changed."""
        self._sites: dict[str | tuple[str, str], Site] = {}
        self._hosts: dict[str, Host] = {}
        self._random = Random()
        self._contact = -MAX_PAUSE
        self._joined: list[Callable[[Site, Host], None]] = []
        self._owned: list[Callable[[Host], None]] = []

    def when_joined(self, call: Callable[[Site, Host], None]) -> None:
        """Have a function called whenever a site is given its host."""
        self._joined.append(call)

    def when_owned(self, call: Callable[[Host], None]) -> None:
        """Have a function called whenever a host comes to serve another site of ``CRAWL_SITES``."""
        self._owned.append(call)

    def site(self, origin: str, slot: str | None = None) -> Site:
        if slot is not None and origin and slot == urls.hostname(origin):  # the slot that it has anyway
            slot = None
        name = origin if slot is None else (origin, slot)
        site = self._sites.get(name)
        if site is None:
            site = self._sites[name] = Site(len(self.sites), origin, slot)
            self.sites.append(site)
            self.changed_sites.add(site)
        return site

    def site_of(self, url: str) -> Site:
        """Return a URL's site. Most addresses begin with their origin in normal form, which then need not be parsed."""
        return self._sites.get(url[: url.find("/", 8) + 1][:-1] or url) or self.site(urls.origin(url))

    def of(self, site: Site) -> Host:
        """Return a site's host. It is made on demand, as most sites that a crawl sees are never visited."""
        if site.host is None:
            name = urls.hostname(site.origin) if site.origin else ""
            host = site.host = self.named(politeness_key(self.politeness.key, site.origin, site.slot, site.address))
            # DOWNLOAD_SLOTS names a host, which keeps its stricter limits when it shares a key.
            own = self.politeness.slots.get(name, {}) if site.slot is None else {}
            host.delay = max(host.delay, own.get("delay", 0))
            host.slot_delay = max(host.slot_delay, own.get("delay", 0))
            host.concurrency = min(host.concurrency, own.get("concurrency", host.concurrency))
            for call in self._joined:
                call(site, host)
        return site.host

    def add_owners(self, host: Host, owners: Iterable[SiteSettings]) -> None:
        """Note that a host serves these sites of ``CRAWL_SITES``. It keeps the longest of their delays."""
        for owner in owners:
            if host.owners is None:
                host.owners, host.delay = set(), host.slot_delay
            if owner not in host.owners:
                host.owners.add(owner)
                host.delay = max(host.delay, self.politeness.delay if owner.delay is None else owner.delay)
                for call in self._owned:
                    call(host)
                self.to_reschedule.add(host)

    def name(self, site: Site) -> str:
        """Return the host name or domain that a site is paced by, unless a download slot or an address decides."""
        return politeness_key(self.politeness.key, site.origin)

    def named(self, key: str) -> Host:
        host = self._hosts.get(key)
        if host is None:
            politeness, own = self.politeness, self.politeness.slots.get(key, {})
            host = self._hosts[key] = Host(
                len(self.hosts),
                key,
                delay=own.get("delay", politeness.delay),
                delay_factor=politeness.delay_factor,
                jitter=own.get("jitter", politeness.jitter),
                concurrency=own.get("concurrency", politeness.concurrency),
                contact=self._contact,
                slot_delay=own.get("delay", 0),
            )
            self.hosts.append(host)
        return host

    def sending(self, host: Host) -> int:
        """Note that a request leaves. Return the ticket for :meth:`answered`."""
        self.transfers += 1
        host.transfers += 1
        host.sent += 1
        if host.jitter:  # it only adds: the delay is a promise
            host.stretch = 1 + self._random.uniform(0, host.jitter)
        host.contact = self.clock() + arrival_allowance(host.gap)
        self._changed(host)
        return host.sent

    def answered(self, host: Host, ticket: int, response_time: float) -> None:
        self.transfers -= 1
        host.transfers -= 1
        host.response_time = response_time
        # An answer proves that its own request has arrived, but not that a later one has.
        host.contact = self.clock() if ticket == host.sent else max(host.contact, self.clock())
        self._changed(host)

    def pause(self, host: Host, seconds: float, trouble: str) -> None:
        until = self.clock() + seconds
        if until > host.paused_until:
            host.paused_until, host.trouble = until, trouble
            self._changed(host)

    def site_down(self, site: Site, trouble: str, *, lasting: bool = False) -> None:
        """Leave a site alone for a while, longer each time. Its URLs stay queued."""
        now = self.clock()
        if not site.is_down(now):  # requests that fail together count once
            site.failures += 1
            site.paused_until = now + (MAX_BACKOFF if lasting else backoff(site.failures))
            site.trouble, site.lasting = trouble, lasting
            self.changed_sites.add(site)

    def pause_site(self, site: Site, trouble: str) -> None:
        """Leave a site alone for the longest back-off, whatever pause it had."""
        site.paused_until = 0.0
        self.site_down(site, trouble, lasting=True)

    def doubted(self) -> list[Site]:
        """Return the sites that are paused because their answers are doubted."""
        return [site for site in self.sites if site.doubt and site.lasting]

    def site_up(self, site: Site, asked_at: float = 0.0) -> None:
        """Note that a site works. ``asked_at`` is when the page was asked for that shows it."""
        site.worked_at = max(site.worked_at, asked_at)
        if site.failures or site.trouble:
            site.failures, site.trouble, site.lasting = 0, "", False
            self.changed_sites.add(site)

    def set_crawl_delay(self, site: Site, delay: float) -> bool:
        """Put a site's Crawl-delay in force. Return whether it has changed."""
        host = self.of(site)
        delays = host.crawl_delays or {}
        if delays.get(site.origin, 0.0) == delay:
            return False
        host.crawl_delays = {o: d for o, d in {**delays, site.origin: delay}.items() if d} or None
        self._changed(host)
        return True

    def forget_spent(self, host: Host) -> None:
        if host.spent:
            host.spent, host.spent_by_site = 0, None
            self.changed_hosts.add(host)

    def _changed(self, host: Host) -> None:
        self.changed_hosts.add(host)
        self.to_reschedule.add(host)

    def restore(
        self, sites: Iterable[dict[str, Any]], hosts: Iterable[tuple[str, dict[str, Any]]], *, crashed: bool
    ) -> None:
        """Load the saved sites and hosts.

        After a crash any host may have been asked a moment ago, so each first waits a whole gap.
        """
        now = self.clock()
        if crashed:
            self._contact = now
        for saved in sites:
            site = self.site(saved["origin"], saved["slot"])
            for name, value in saved.items():
                setattr(site, name, value)
            self.resume_pause(site, site.paused_until, site.trouble, site.failures)
        self.changed_sites.clear()
        for key, saved in hosts:
            host = self.named(key)
            for name in saved.keys() - {"site_delay"}:
                setattr(host, name, saved[name])
            host.contact = now if crashed else min(host.contact, now)  # the clock may have been set back
            host.paused_until = min(host.paused_until, now + MAX_PAUSE)

    def resume_pause(self, site: Site, until: float, trouble: str, failures: int) -> None:
        """Restore a saved pause, shortened.

        Whoever takes a site up again expects a try soon, however long the back-off had grown.
        """
        if site.doubt:  # it is probed at once
            until, trouble, failures = 0.0, "", 0
        site.paused_until = min(until, self.clock() + backoff(4))
        site.trouble, site.failures = trouble, min(failures, 1)

    def changes(self) -> tuple[dict[int, dict[str, Any]], dict[str, dict[str, Any]]]:
        """Return the states of the sites and hosts that have changed since the last call."""
        sites = {site.id: {name: getattr(site, name) for name in Site.STORED} for site in self.changed_sites}
        hosts = {host.key: {name: getattr(host, name) for name in Host.STORED} for host in self.changed_hosts}
        for host in self.changed_hosts:
            if host.spent_by_site:
                hosts[host.key]["spent_by_site"] = dict(host.spent_by_site)
            if host.owners:
                hosts[host.key]["site_delay"] = host.delay  # for the folder's readers
        self.changed_sites, self.changed_hosts = set(), set()
        return sites, hosts


def politeness_key(kind: str, origin: str, slot: str | None = None, address: str | None = None) -> str:
    """Return the name that a site is paced by. ``kind`` is the value of ``CRAWL_POLITENESS_KEY``."""
    if slot is not None:
        return slot
    if kind == "ip" and address:
        return address
    name = urls.hostname(origin)
    return urls.registered_domain(name) if kind == "domain" else name
