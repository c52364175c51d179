"""Probes a doubted site with a page known to be good, pauses it, and takes back its false answers."""

import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from math import inf

import numpy as np
from xxhash import xxh3_64_intdigest

from crawlproject.detect import not_found, reading
from crawlproject.detect.answers import Answer, Form, pattern
from crawlproject.formats import urls, warc
from crawlproject.frontier.hosts import Site
from crawlproject.frontier.index import UNKNOWN
from crawlproject.frontier.parts import Parts
from crawlproject.frontier.scope import matches
from crawlproject.model import Flag, Kind, Presence, State
from crawlproject.steps import Prober
from crawlproject.storage.archive import Archive
from crawlproject.storage.sqlite import SqliteStore

logger = logging.getLogger(__name__)

DEFAULT_SECONDS = 7 * 86_400.0
ROBOTS_SAMPLE = 50
SPARE_CONTROLS = 20
MAX_CANDIDATES = 1000
ACCEPTED_SECONDS = 86_400.0


class Doubts:
    """Keeps ``Site.doubt``: what a site answers in place of its pages, since when, and whether that is accepted."""

    def __init__(
        self,
        parts: Parts,
        store: SqliteStore,
        archive: Archive,
        reader: reading.AnswerReader,
        accept_after: Mapping[re.Pattern[str], float],
    ) -> None:
        self._table = parts.state.table
        self._hosts = parts.state.hosts
        self._index = parts.intake.index
        self._transitions = parts.transitions
        self._partitioning = parts.partitioning
        self._store = store
        self._archive = archive
        self._accept_after = accept_after
        self._reader = reader
        self._accepted_at: dict[Site, float] = {}
        self._paused: set[Site] = set()
        """The sites that this process has paused."""

    def _seconds(self, site: Site) -> float:
        """Return for how long a site's answer is doubted."""
        found = (seconds for pattern, seconds in self._accept_after.items() if matches(pattern, f"{site.origin}/"))
        return next(found, DEFAULT_SECONDS)

    def believes(self, site: Site) -> bool:
        """Return whether a site's answers are taken as they come."""
        if site.doubt and site.doubt["accepted"]:
            return True
        return bool(self._accept_after) and not self._seconds(site)

    def clear(self, site: Site) -> None:
        site.doubt = None
        self._hosts.changed_sites.add(site)

    def note_good_page(self, site: Site) -> None:
        """Watch an accepted site again, but not at once: the page may be the login to which the others now lead."""
        if site.doubt and self._hosts.clock() - self._accepted_at.get(site, -inf) > ACCEPTED_SECONDS:
            self.clear(site)

    # Probes.

    def _known_pages(self, site: Site, avoided: Sequence[Answer]) -> Iterator[tuple[int, str]]:
        """Yield a site's indexable pages, nearest to a seed first, since those are the least likely to be deleted."""
        table, size = self._table, self._table.size
        is_page = (table.site[:size] == site.id) & (table.kind[:size] == Kind.PAGE)
        # A login form is there even when all else is not.
        ids = np.flatnonzero(is_page & table.flagged(Flag.VISITED) & ~table.flagged(Flag.LISTING | Flag.LOGIN))
        first_visits = {one.url_id for one in avoided if not one.was_page}
        for url_id in ids[np.argsort(table.depth[ids], kind="stable")[:MAX_CANDIDATES]].tolist():
            state, url = self._store.page_states.get(url_id), self._store.url(url_id)
            is_good = state is not None and state.standing == Presence.PRESENT and not state.noindex
            if is_good and url_id not in first_visits and url.startswith(site.origin):
                yield url_id, url

    def _controls(self, site: Site, streak: Sequence[Answer], prober: Prober) -> list[tuple[int, str]]:
        """Return up to two pages to probe with. One that is in question itself serves only if there is no other."""
        targets = [one.target for one in streak if one.target]
        if site.doubt and site.doubt.get("target"):
            targets.append(site.doubt["target"])
        paths, patterns = {target.partition("?")[0] for target in targets}, set(map(pattern, targets))
        known = self._known_pages(site, streak)
        allowed = (page for page in known if page[1] not in paths and prober.allows(page[1]))
        # What looks like a redirect's target goes last, as it may be the login form with another address to return to.
        pages = list(islice(allowed, len(streak) + SPARE_CONTROLS))
        pages = [page for page in pages if pattern(page[1]) not in patterns] or pages
        in_question = {one.url_id for one in streak}
        others = [page for page in pages if page[0] not in in_question]
        return others[:2] if others or len(pages) < 2 else pages[:1]  # one page alone is no evidence

    async def _ask(self, site: Site, control: tuple[int, str], prober: Prober) -> Answer | None:
        url_id, url = control
        if (document := await prober.get(url)) is None:
            return None
        if not_found.is_not_found(site, document):
            document.status = 404
        answer = self._reader.of_probe(url_id, url, document, noindex=prober.is_noindex(document))
        if answer.form == Form.PAGE and answer.old_digest == xxh3_64_intdigest(document.body) >> 1:
            answer.old_text = answer.text
        return answer

    async def confirm(self, site: Site, streak: Sequence[Answer], prober: Prober) -> Answer | None:
        """Ask for a page known to be good. Return the false answer if that gives it too, or ``None`` if all is well."""
        controls = self._controls(site, streak, prober)
        suspect = next((one for one in reversed(streak) if not one.is_target), streak[-1])
        if not controls:
            return suspect if suspect.form == Form.CHALLENGE else None
        for control in controls:
            answer = await self._ask(site, control, prober)
            if answer is None:  # nothing can be told, so only a lone answer is believed
                return suspect if len(streak) > 1 else None
            if answer.form == Form.PAGE:
                # A page with a small edit is itself, unless the site's pages are so short that the others had one too.
                alike = [one for one in streak if one.is_small_edit or not answer.is_small_edit]
                is_false = not answer.is_intact and any(map(answer.shows_same, alike))
                return answer if is_false else None
            if any(one.form == answer.form for one in streak):
                return answer
        return suspect

    async def recheck(self, site: Site, prober: Prober) -> bool:
        """Return whether a doubted site may be crawled again. It is asked for one page."""
        doubt = site.doubt
        if doubt is None or self.believes(site):
            if doubt:
                self._accept(site, "as CRAWL_ACCEPT_AFTER says")
            return True
        if site not in self._paused and self._may_need_login(site):
            return True  # a probe would come before the login, so its pages must tell
        controls = self._controls(site, (), prober)
        # Now and then another page, in case the first has really been deleted meanwhile.
        for control in controls[: 2 if doubt["tries"] % 3 == 2 else 1]:
            answer = await self._ask(site, control, prober)
            if answer and answer.is_intact:
                self.clear(site)
                return True
            if answer and answer.form == Form.PAGE and not (answer.text and answer.text.key == doubt["key"]):
                return True  # its pages will tell
        if not controls:
            return True
        if answer is None:
            self.pause(site)
            return False
        return self.doubt(site, answer)

    def _may_need_login(self, site: Site) -> bool:
        table = self._table
        # Workers don't flag their logins, so any request of a spider's own may be one.
        flags = Flag.STORED_REQUEST | Flag.MEMORY_REQUEST if self._partitioning.is_shared else Flag.LOGIN
        return bool((table.flagged(flags) & (table.site[: table.size] == site.id)).any())

    def forbids_everything(self, site: Site, url: str, prober: Prober) -> Answer | None:
        """Return a false answer if robots.txt now forbids ``url``, and also all the pages that are known."""
        if not url or self.believes(site) or prober.allows(url):
            return None
        pages = list(islice(self._known_pages(site, ()), ROBOTS_SAMPLE))
        if len(pages) < 2 or any(prober.allows(known) for _, known in pages):
            return None
        return Answer(*pages[0], Form.ROBOTS)

    # Verdicts.

    def doubt(self, site: Site, answer: Answer) -> bool:
        """Note a site's false answer, and pause the site. Return true instead if that has lasted, and is accepted."""
        now, before = self._hosts.clock(), site.doubt
        is_lasting = before is not None and before["form"] == answer.form
        site.doubt = {
            "form": answer.form.value,
            "saw": answer.describe(),
            "target": pattern(answer.target),
            "key": answer.text.key if answer.text else 0,
            "since": min(before["since"], now) if before and is_lasting else now,
            "tries": before["tries"] + 1 if before and is_lasting else 0,
            "accepted": False,
        }
        seconds = inf if answer.form == Form.CHALLENGE else self._seconds(site)  # a challenge is never a site's content
        if now - site.doubt["since"] >= seconds:
            self._accept(site, "since that has lasted")
            return True
        if answer.was_page:
            site.good_page = answer.url_id  # it may have been one of the false pages
        self.pause(site)
        logger.warning("%s is paused, and its pages stay queued: %s.", site.origin, site.trouble)
        return False

    def pause(self, site: Site) -> None:
        assert site.doubt is not None
        self._paused.add(site)
        site.prepared_until = 0.0
        self._hosts.pause_site(site, f"every page {site.doubt['saw']}")

    def _accept(self, site: Site, why: str) -> None:
        assert site.doubt is not None
        if not site.doubt["accepted"]:
            site.doubt["accepted"], self._accepted_at[site] = True, self._hosts.clock()
            self._hosts.changed_sites.add(site)
            logger.warning("Every page of %s %s. This is now accepted, %s.", site.origin, site.doubt["saw"], why)

    def retract(self, answers: Sequence[Answer]) -> list[Answer]:
        """Take back false first visits, and queue their URLs again. Return those that have yet to be stored."""
        unfinished = []
        for answer in answers:
            if answer.held or not answer.is_first or self._partitioning.is_elsewhere(answer.url_id):
                continue
            state = self._table.state.item(answer.url_id)
            if state == State.LEASED:
                unfinished.append(answer)
            if state not in (State.DONE, State.AWAITING):
                continue
            if self._store.retract(answer.url_id):
                self._archive.note(warc.doubted(answer.url, self._hosts.clock()))
            self._partitioning.forward_retraction(answer.url_id)
            self._transitions.undo_visit(answer.url_id)
            if answer.is_target:
                self._transitions.drop(answer.url_id)
            else:
                self._transitions.fetch_again(answer.url_id)
        for answer in answers:
            target = self._index.get(urls.key(answer.target)) if answer.target else UNKNOWN
            if target != UNKNOWN and self._table.parent.item(target) == answer.url_id:
                self._transitions.drop(target)
        return unfinished
