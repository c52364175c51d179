"""Tells whether ``nofollow`` has cut a crawl short."""

from crawlproject.formats import urls
from crawlproject.frontier.index import UNKNOWN
from crawlproject.model import Flag, Kind, Reason, Via
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.crawl import Crawl
from crawlproject.wording import counted


class Nofollow:
    """Counts the pages none of whose links may be followed.

    Single ``rel=nofollow`` links don't count, nor do ``noindex`` pages other than seeds. That is how a healthy site
    marks its forms and histories, which may well outnumber its content.
    """

    def __init__(self, crawl: Crawl) -> None:
        self._frontier = crawl.frontier
        self._pages = 0
        self._dead_ends: dict[int, int] = {}
        """The key of one URL that each has kept out, by the page's id."""
        crawl.components.recorders.append(self._attempt_ended)

    def _attempt_ended(self, attempt: Attempt) -> None:
        url_id, visit = attempt.lease.id, attempt.visit
        groups = {links.via: links.urls for links in visit.links if links.via in (Via.LINK, Via.NOFOLLOW)}
        if not groups or ("noindex" in visit.robots and not self._is_seed(url_id)):
            return
        self._pages += 1
        if Via.LINK not in groups:
            depth = self._frontier.table.depth.item(url_id) + 1
            for url in groups[Via.NOFOLLOW]:
                origin, owners = urls.origin(url), self._frontier.owners
                owner = owners.map.of(url, origin) or owners.inherited(url_id, Kind.PAGE)
                is_in_scope = not self._frontier.scope.judge(url, origin, Kind.PAGE, depth, owner=owner)
                if is_in_scope and self._is_kept_out(key := urls.key(url)):
                    self._dead_ends[url_id] = key
                    break

    def finding(self) -> str:
        """Describe the dead ends if they are half of this run's pages, or else those that are seeds. "" if none."""
        dead_ends, what = [url_id for url_id, key in self._dead_ends.items() if self._is_kept_out(key)], "page"
        if 2 * len(dead_ends) < self._pages:
            dead_ends, what = list(filter(self._is_seed, dead_ends)), "seed"
        return f"no link on {counted(len(dead_ends), what)} may be followed" if dead_ends else ""

    def _is_seed(self, url_id: int) -> bool:
        return self._frontier.table.has(url_id, Flag.SEED)

    def _is_kept_out(self, key: int) -> bool:
        url_id = self._frontier.intake.index.get(key)
        return url_id == UNKNOWN or self._frontier.table.reason.item(url_id) == Reason.NOFOLLOW
