"""Runs of a frontier on a web that changes, with the real rules for ending and a clock that the test controls."""

from collections import Counter

from crawlproject.formats import urls
from crawlproject.frontier.failures import FailurePolicy
from crawlproject.frontier.hosts import PolitenessSettings
from crawlproject.model import Change, Flag, Links, Mode, PageState, Presence, Reason, State, Via, Visit
from crawlproject.revisit.settings import DAY, RevisitSettings
from crawlproject.runtime.ending import Ending
from crawlproject.storage.sqlite import SqliteStore
from tests.frontier.crew import new_server
from tests.frontier.support import Clock, close, open_frontier


def star(pages, host="a"):
    """A home page, and pages that only it links to."""
    leaves = [f"http://{host}.test/{n}" for n in range(1, pages)]
    return {f"http://{host}.test/": leaves} | {leaf: [] for leaf in leaves}


class World:
    """`web` is {url: [url]}, and is crawled at once. Edit it, or any of the other attributes, between runs."""

    FETCH_SECONDS = 0.01

    def __init__(self, path, web, strategy="bfs", sitemaps=None, redirects=None, redis=None, **policy):
        self.server = redis and new_server(redis)
        self.path, self.web, self.strategy = path / "state", web, strategy
        self.seeds = [url for url in web if url.endswith(".test/")] or [next(iter(web))]
        self.sitemaps = sitemaps or {}  # {url: {url: date}}, named by the first seed
        self.redirects = redirects or {}
        self.versions = Counter()
        self.lifetimes = {}
        self.restless = set()  # they differ at every visit
        self.broken = set()  # they fail, and so does their retry
        self.junk = set()  # they say noindex
        self.down = set()  # origins
        self.on_visit = lambda url: None
        self.clock, self.store, self._retried = Clock(), None, set()
        self.open(Mode.CONTINUE, **policy)
        self.run()

    def open(self, mode, rules=None, delay=0.0, slots=None, **policy):
        politeness = PolitenessSettings(delay=delay, slots=slots or {})
        self._policy = {"mode": mode, "revisits": RevisitSettings(**rules or {}), "politeness": politeness, **policy}
        self.log = []  # (time, url)
        self.crash()

    def crash(self):
        if self.store:
            self.store.close()
        self.store = SqliteStore.connect(self.path, create=not self.path.exists())
        self.frontier, self.worker = open_frontier(
            self.server, self.store, self.strategy, self._policy, self.clock, self.seeds
        )
        self._ending = Ending(self.frontier, FailurePolicy(), lambda: None)
        self.frontier.commit()

    def refresh(self, after=DAY, seconds=None, **options):
        self.clock.now += after
        self.open(Mode.REFRESH, **options)
        return self.run(seconds)

    def watch(self, seconds, rules=None, **options):
        self.open(Mode.WATCH, rules, **options)
        return self.run(seconds)

    @property
    def visited(self):
        return [url for _, url in self.log]

    def id(self, url):
        return self.frontier.intake.index.get(urls.key(url))

    def host(self, url):
        return self.frontier.queues.host_of(self.id(url))

    def run(self, seconds=None):
        """To the run's end, or to a time limit. Return the URLs that were asked for."""
        end, self.reason, self.steps = self.clock.now + (seconds or 1e5), None, 0
        while self.reason is None:
            self.reason = self.step(end) if self.clock.now < end else "timeout"
            self.steps += 1
            assert self.steps < 50_000, "it spins"
        self.frontier.run.ended = True
        close(self.frontier, self.worker)
        return self.visited

    def step(self, end=1e99):
        """Make one visit, or wait. Return the reason if the run is over."""
        frontier = self.frontier
        if self.worker and self.worker.is_waiting:
            self.worker.sync(verdict="")
        if lease := frontier.lease():
            self._fetch(lease)
        elif not frontier.catch_up():
            if reason := self._ending.reason():
                return reason
            if not frontier.has_ready():
                self.clock.now = min(max(frontier.next_time(), self.clock.now), end)
        return None

    def _fetch(self, lease):
        frontier, url = self.frontier, lease.url
        ticket = frontier.hosts.sending(lease.host)
        self.log += [] if lease.site.origin in self.down else [(self.clock.now, url)]
        self.clock.now += self.FETCH_SECONDS
        frontier.hosts.answered(lease.host, ticket, self.FETCH_SECONDS)
        if lease.site.origin in self.down:
            frontier.hosts.site_down(lease.site, "it refuses connections")
            return frontier.retry(lease, keep_place=False)
        frontier.hosts.site_up(lease.site)
        copy = self.store.page_states.get(lease.id) or PageState()
        if url in self.broken:
            self._retried ^= {url}
            if url in self._retried:
                return frontier.retry(lease, self.clock.now + 20, keep_place=True)
            return frontier.finish(lease, Visit(State.FAILED, Reason.SERVER_ERROR, page_state=copy, keeps_links=True))
        self.versions[url] += url in self.restless
        self.on_visit(url)
        return frontier.finish(lease, self._visit(url, copy))

    def _visit(self, url, copy):
        if url in self.redirects:
            copy.standing, links = Presence.MOVED, [Links(Via.REDIRECT, [self.redirects[url]])]
            return Visit(reason=Reason.REDIRECTED, links=links, change=Change.UNCHANGED, page_state=copy)
        if (listed := self.sitemaps.get(url)) is not None:
            links = [Links(Via.LISTED, list(listed), dates=list(listed.values()))]
            self.frontier.table.mark(self.id(url), Flag.LISTING)
        else:
            targets = self.web.get(url, [])
            links = [] if targets is None else [Links(Via.LINK, targets)]  # None is a page with no group of links
        if url == self.seeds[0] and self.sitemaps:
            links.append(Links(Via.SITEMAP, list(self.sitemaps)))
        change = Change.UNCHANGED if copy.digest == self.versions[url] else Change.CHANGED
        change = change if copy.standing == Presence.PRESENT else Change.NEW
        copy.standing, copy.digest, copy.fresh_for = Presence.PRESENT, self.versions[url], self.lifetimes.get(url, 0.0)
        copy.noindex = url in self.junk
        return Visit(links=links, change=change, page_state=copy, is_novel=False if copy.noindex else None)
