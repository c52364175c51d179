"""The response step that holds suspicious answers back until their site has shown whether it works."""

from collections import OrderedDict, defaultdict, deque
from collections.abc import Iterator
from copy import copy
from itertools import count

from crawlproject.detect import reading
from crawlproject.detect.answers import Answer, Form
from crawlproject.detect.doubts import Doubts
from crawlproject.detect.evidence import MAX_HELD, Evidence
from crawlproject.detect.not_found import NotFoundPages
from crawlproject.formats import urls
from crawlproject.formats.document import Document
from crawlproject.frontier.hosts import Site
from crawlproject.frontier.parts import Parts
from crawlproject.model import Change, Flag, Kind, Mode, Presence, Reason, State
from crawlproject.steps import Fetch, Hold, HoldingStep, Prober, Release

# A ban also makes an asset look like a page, and a project's callback fail.
_STILL_ANSWERS = (Reason.NOT_AN_ASSET, Reason.SPIDER_ERROR)


class Detector(HoldingStep):
    """Holds an answer that would replace a known page, until a later answer or a probe shows that the site works.

    A first visit replaces nothing and is not held, so that a healthy crawl keeps its order. It is taken back instead.
    """

    HOLD_SECONDS = 30.0
    """How long an answer waits for its site's next one, besides the host's gap."""
    HOLD_SECONDS_WITHOUT_BUDGET = 2.0
    """The same while a worker has no place in the budget, since held answers may have taken the last ones."""
    MAX_HELD_BYTES = 64 * 1024 * 1024
    """Beyond this, for all sites together, no answer waits for the next."""
    REPLACED_SECONDS = 120.0
    """How long a page with a whole new text waits for others like it, which would make it a soft 404."""
    COMPARED_SITES = 500
    """This many sites keep their latest pages in memory, to compare the next with."""

    def __init__(self, parts: Parts, reader: reading.AnswerReader, doubts: Doubts, *, seeks_soft_404s: bool) -> None:
        """A link check ``seeks_soft_404s`` on each site. Other crawls do so only when known pages suggest one."""
        self._table = parts.state.table
        self._index = parts.intake.index
        self._queues = parts.queues
        self._budget = parts.budget
        self._scoring = parts.scoring
        self._max_wait = parts.state.settings.max_wait
        self._hosts = parts.state.hosts
        self._revisits = parts.state.run.revisits
        self._is_watch = parts.state.run.mode == Mode.WATCH
        self._reader = reader
        self._doubts = doubts
        self._seeks_soft_404s = seeks_soft_404s
        self._not_found = NotFoundPages(self._hosts)
        self._evidence = defaultdict[Site, Evidence](Evidence)
        self._compared = OrderedDict[Site, None]()
        self._replaced = defaultdict[Site, list[Answer]](list)
        self._open: set[Site] = set()
        """The sites that have held or suspicious answers."""
        self._alarmed: set[Site] = set()
        self._released: list[Release] = []
        self._unfinished: list[Answer] = []
        """False answers that the spider was still busy with when their site was doubted."""
        self._unproven = deque[tuple[float, Site, int]]()
        """The first visits that a refresh or a watch has lately not held: when, at which site, and of which URL."""
        self._held_bytes = 0
        self._sequence = count(1)

    def prepare(self, fetch: Fetch) -> None:
        fetch.number = next(self._sequence)

    def inspect(self, fetch: Fetch, document: Document) -> Hold | None:
        return self._judge(fetch) if self._is_judged_first(fetch) else None

    def review(self, fetch: Fetch) -> Hold | None:
        return None if self._is_judged_first(fetch) and fetch.document else self._judge(fetch)

    def _is_judged_first(self, fetch: Fetch) -> bool:
        """Return whether a response is judged before the spider sees it. A login is not: the queue waits for it."""
        return fetch.is_read and not self._is_login(fetch)

    def _is_login(self, fetch: Fetch) -> bool:
        return self._table.has(fetch.lease.id, Flag.LOGIN)

    def _judge(self, fetch: Fetch) -> Hold | None:
        visit, site, state = fetch.visit, fetch.lease.site, fetch.visit.page_state
        if state is None or not visit.status or (visit.state != State.DONE and visit.reason not in _STILL_ANSWERS):
            return None
        is_login = self._is_login(fetch)
        if is_login and not state.tried and not self._revisits and not site.doubt:
            return None
        is_page = fetch.lease.kind == Kind.PAGE and visit.is_page
        is_unchanged = visit.change == Change.UNCHANGED and state.standing == Presence.PRESENT
        if self._doubts.believes(site):
            is_back = visit.change in (Change.NEW, Change.UNCHANGED) and state.standing == Presence.PRESENT
            if is_back and is_page and "html" in visit.content_type and not state.noindex:
                self._doubts.note_good_page(site)
            return None
        if site.doubt and not site.prepared_until:  # it was in flight when its site was paused
            self._doubts.pause(site)
            self._released.append(Release(fetch, is_accepted=False))
            return self._hold(fetch)
        answer = self._reader.of_fetch(fetch, state, is_unchanged=is_unchanged)
        answer.asked, answer.answered = fetch.number, next(self._sequence)
        if is_unchanged or answer.is_intact:
            if not is_login:  # a login form is there even when all else is not
                self._accept(site, self._evidence[site].add_good(answer, self._hosts.clock()))
            return None
        if state.tried and self._is_old_news(answer):
            return None
        if not is_page and not answer.was_page and answer.form in (Form.PAGE, Form.MISSING):
            return None  # a new asset or sitemap says nothing of the pages
        return self._weigh(fetch, answer)

    def _is_old_news(self, answer: Answer) -> bool:
        """Return whether a URL that was no page is still none."""
        if answer.was_page or answer.form in (Form.PAGE, Form.CHALLENGE):
            return False
        return answer.form != Form.REDIRECT or self._reader.is_known_redirect(answer)

    def _weigh(self, fetch: Fetch, answer: Answer) -> Hold | None:
        site, now = fetch.lease.site, self._hosts.clock()
        evidence = self._evidence[site]
        is_quiet = not self._revisits or (evidence.worked_lately(now) and site not in self._open)
        if not answer.is_first or not is_quiet or answer.form == Form.CHALLENGE:
            answer.held, answer.held_at = fetch, now
        elif self._revisits:
            self._forget_unproven()
            self._unproven.append((now, site, answer.url_id))
        self._accept(site, evidence.add(answer, now, self._reader.parent_title))
        self._keep_pages(site)
        if self._seeks_soft_404s and answer.text and answer.text.document.is_html and self._not_found.may_ask(site):
            self._not_found.wanted.setdefault(site, answer)
        if answer.held or answer.has_twin or answer.form != Form.PAGE or site in self._not_found.wanted:
            self._open.add(site)
            if evidence.is_alarming():
                self._alarmed.add(site)
        return self._hold(fetch) if answer.held else None

    def _hold(self, fetch: Fetch) -> Hold:
        self._held_bytes += fetch.visit.size or 0
        return Hold()

    def _keep_pages(self, site: Site) -> None:
        self._compared[site] = None
        self._compared.move_to_end(site)
        if len(self._compared) > self.COMPARED_SITES:
            self._evidence[self._compared.popitem(last=False)[0]].forget_pages()

    def _accept(self, site: Site, answers: list[Answer]) -> None:
        """Release answers that their site really gives. A page with a whole new text may yet be a soft 404."""
        if site.doubt and self._evidence[site].worked_lately(self._hosts.clock()):
            self._doubts.clear(site)
        for answer in answers:
            if answer.held and self._may_be_not_found(site, answer, answer.held):
                self._not_found.note_replaced(site, answer)
                self._replaced[site].append(answer)
            elif answer.held:
                self._released.append(Release(answer.held, is_accepted=True))

    def _may_be_not_found(self, site: Site, answer: Answer, fetch: Fetch) -> bool:
        was_not_found = site.not_found is not None and fetch.is_revisit
        if answer.text is None or not (answer.was_page or was_not_found) or not self._not_found.may_ask(site):
            return False
        if fetch.document is None or not fetch.document.is_html or answer.is_file or answer.is_small_edit:
            return False
        # A page with links to new URLs must not wait, or a budget could end before they are known.
        links = fetch.document.page.links if fetch.is_read else ()
        return not links or bool((self._index.find(list(map(urls.key, links))) >= 0).all())

    # What the runtime asks.

    def sites_to_probe(self, site: Site | None = None) -> Iterator[Site]:
        if self._unfinished:
            self._unfinished = self._doubts.retract(self._unfinished)
        for one in list(self._open) if site is None else self._open & {site}:
            if self._needs_probe(one):
                yield one

    def _needs_probe(self, site: Site) -> bool:
        """Release what has waited long enough, unless a probe must decide."""
        evidence, now = self._evidence[site], self._hosts.clock()
        is_last = self._is_idle(site) or self._held_bytes > self.MAX_HELD_BYTES
        limit = self._hold_seconds(site)
        is_overdue = any(one.held and now - one.held_at > limit for one in evidence.streak)
        if site.is_down(now) and any(one.held for one in evidence.streak):
            self._alarmed.discard(site)
            self._reject([one for one in evidence.take_all() if one.held])
        elif site not in self._alarmed and (is_last or is_overdue):
            # In a watch, a site runs out of URLs again and again, so any answer may be a last one.
            if evidence.needs_last_probe(now) or (self._is_watch and evidence.would_lose_page):
                self._alarmed.add(site)
            else:
                self._accept(site, evidence.give_up_waiting())
        if (site in self._alarmed or site in self._not_found.wanted) and not site.is_down(now):
            return True
        replaced = self._replaced[site]
        while replaced and (is_last or len(replaced) > MAX_HELD or now - replaced[0].held_at > self.REPLACED_SECONDS):
            self._release(replaced.pop(0), is_accepted=True)
        is_waiting = bool(replaced) or any(one.held for one in evidence.streak)
        if not is_waiting and (is_last or not evidence.suspects):
            self._open.discard(site)
        return False

    def stop(self) -> None:
        for site in self._open:
            evidence = self._evidence[site]
            is_sure = (
                site not in self._alarmed and not evidence.suspects and evidence.worked_lately(self._hosts.clock())
            )
            for answer in (*self._replaced.pop(site, ()), *(evidence.take_all() if is_sure else ())):
                self._release(answer, is_accepted=True)

    def _is_idle(self, site: Site) -> bool:
        """Return whether this process expects no further answer from a site for now."""
        host = self._hosts.of(site)
        return not host.leases and (host.is_leaving or self._scoring.satisfied or not self._queues.has_work(host))

    def _hold_seconds(self, site: Site) -> float:
        seconds = self.HOLD_SECONDS if self._budget.has_place else self.HOLD_SECONDS_WITHOUT_BUDGET
        return seconds + min(2 * self._hosts.of(site).gap, self._max_wait)

    def unsettled(self) -> Iterator[int]:
        self._forget_unproven()
        yield from (answer.url_id for answer in self._unfinished)
        yield from (url_id for _, site, url_id in self._unproven if self._is_in_streak(site, url_id))

    def _is_in_streak(self, site: Site, url_id: int) -> bool:
        return any(one.url_id == url_id for one in self._evidence[site].streak)

    def _forget_unproven(self) -> None:
        """Forget the oldest first visits that have proved true, or after which nothing suspicious has come in time."""
        while self._unproven:
            at, site, url_id = self._unproven[0]
            may_be_doubted = site in self._open or self._hosts.clock() - at < self.HOLD_SECONDS
            if may_be_doubted and self._is_in_streak(site, url_id):
                return
            self._unproven.popleft()

    def take_released(self) -> list[Release]:
        released, self._released = self._released, []
        self._held_bytes -= sum(release.fetch.visit.size or 0 for release in released)
        return released

    async def prepare_site(self, site: Site, url: str, prober: Prober) -> bool:
        doubts = self._doubts
        if answer := doubts.forbids_everything(site, url, prober):
            return doubts.doubt(site, answer)
        if site in self._alarmed:
            if not await self._settle_alarm(site, prober):
                return False
        elif site not in self._not_found.wanted and not await doubts.recheck(site, prober):
            return False
        if site in self._not_found.wanted:
            await self._not_found.ask(site, prober)
            for answer in self._replaced.pop(site, ()):
                # One that is the "not found" page is fetched again, and then counts as missing.
                self._release(answer, is_accepted=answer.text is None or answer.text.key != site.not_found)
        return True

    async def _settle_alarm(self, site: Site, prober: Prober) -> bool:
        """Probe a site whose answers are suspicious. Return whether it works."""
        evidence = self._evidence[site]
        streak = list(evidence.streak)
        # Copies, since an answer that arrives meanwhile takes the text from its twin.
        false = await self._doubts.confirm(site, list(map(copy, streak)), prober) if streak else None
        self._alarmed.discard(site)
        if false is None:
            evidence.note_false_alarm(streak, self._hosts.clock())
            self._accept(site, evidence.take(streak))
            return True
        evidence.good_at = None
        streak = evidence.take_all()
        if self._doubts.doubt(site, false):
            for answer in streak:
                self._release(answer, is_accepted=True)
            return True
        self._unfinished += self._doubts.retract(streak)
        self._reject(streak)
        return False

    def _reject(self, answers: list[Answer]) -> None:
        for answer in answers:
            self._release(answer, is_accepted=False)

    def _release(self, answer: Answer, *, is_accepted: bool) -> None:
        if answer.held:
            is_dropped = answer.is_target and not answer.was_page and not is_accepted
            self._released.append(Release(answer.held, is_accepted, is_dropped))
