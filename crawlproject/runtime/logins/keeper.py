"""Opens a site's session, and tells a session that has ended from a page that is merely forbidden."""

import logging
from collections.abc import Callable
from math import inf

from scrapy.statscollectors import StatsCollector

from crawlproject.detect import logins
from crawlproject.formats.document import Document
from crawlproject.formats.printing import printable
from crawlproject.runtime.logins.client import LoginClient
from crawlproject.runtime.sessions import LoginRefused, Session

logger = logging.getLogger(__name__)


class SessionKeeper:
    """Judges a suspicious answer by a *control page*: one that is shown with the session, and not without."""

    RETRY_SECONDS = 6 * 3600.0
    """After a refusal. Sites lock an account after a few wrong passwords within an hour or so."""
    MAX_NEEDLESS_LOGINS = 3
    NEEDLESS_LOGIN_SECONDS = 300.0
    """Without a control page only a new login can tell. Once a few were needless, they are this far apart."""
    MAX_LOSSES = 5
    """A session that ends this often without a good answer between is of no use."""

    def __init__(
        self, session: Session, client: LoginClient, stats: StatsCollector, clock: Callable[[], float]
    ) -> None:
        self.session = session
        self.client = client
        self.retry_at = 0.0
        self._stats = stats
        self._clock = clock
        self._control: str | None = None
        self._seed: str | None = None
        self._good: list[str] = []
        """The latest two pages that asked for no login."""
        self._last: str | None = None
        """The latest URL of any kind that asked for no login."""
        self._login_link_is_usual = True
        self._opened_at = -inf
        self._needless = 0
        self._losses = 0
        self._lost_at: str | None = None
        self._suspects: dict[str, str] = {}
        """The links that may have ended the last session, by their keys."""
        self._to_test: list[str] = []

    async def open(self) -> None:
        """Log in, unless that was refused lately. Raise ``LoginUnavailable`` if a server fails."""
        session = self.session
        if session.is_open or self._clock() < self.retry_at:
            return
        try:
            if self._losses >= self.MAX_LOSSES:
                self._losses = 0
                raise LoginRefused("its session ends at once, again and again")
            await self._log_in()
            await self._test_suspects()
        except LoginRefused as error:
            session.refusal = printable(session.masks.apply_to_text(str(error)))
            self.retry_at = self._clock() + self.RETRY_SECONDS
            self._stats.inc_value("login/refused")
            logger.error("Cannot log in to %s: %s. Its pages are left as they are.", session.name, session.refusal)
        else:
            session.is_open, session.refusal, self._opened_at = True, "", self._clock()

    async def _log_in(self) -> None:
        session, form = self.session, self.session.settings.form
        session.number += 1
        session.reset()
        if form:
            await self.client.submit(form)
        seeds = (url for url in session.settings.site.addresses if url != session.login_url)
        self._seed = next(filter(self.client.may_fetch, seeds), None)
        # The user's cookies or headers cannot be renewed, so what has shown them to be stale still counts.
        for url in dict.fromkeys(filter(None, (self._seed, None if form else self._control))):
            page = await self.client.get(url)
            links = logins.logout_links(page)
            if not links and logins.asks_for_login(page, session.login_url):
                what = f"answers HTTP {page.status}" if page.status >= 400 else "asks for a login"
                given = "after the form was sent" if form else "with the given cookies or headers"
                raise LoginRefused(f"{url} {what} {given}")
            session.note_logouts(links)
            self._login_link_is_usual = logins.offers_login(page, session.login_url)
        self._stats.inc_value("login/count")

    async def _test_suspects(self) -> None:
        """Follow each link that came before two losses in a row, to see whether it is what ends the session."""
        while self._to_test and self._control:
            url = self._to_test.pop()
            await self.client.get(url)
            if self._asks(await self.client.get(self._control)):
                self.ban(url)
                await self._log_in()

    @property
    def is_loss_certain(self) -> bool:
        """Whether a control page has shown the last session to be over."""
        return self._control is not None

    def ban(self, url: str) -> None:
        if not self.session.logs_out(url) and url not in self.session.settings.site.addresses:
            self.session.proven_logouts.append(self.session.link_key(url))
            logger.warning("%s ends the session, and is not followed again.", self.session.link_key(url))

    def _asks(self, document: Document) -> bool:
        """Return whether an answer looks like one to a visitor who is not logged in."""
        url = self.session.login_url
        links = logins.logout_links(document)
        if links:
            self.session.note_logouts(links)
            return False
        if logins.asks_for_login(document, url):
            return True
        return not self._login_link_is_usual and logins.offers_login(document, url)

    def is_suspicious(self, document: Document) -> bool:
        """Return whether a page's answer calls for :meth:`has_ended`. If not, note it as a good one."""
        if self._asks(document):
            return True
        self._last = document.url
        if document.needs_scripts:  # a shell is shown to anybody
            return False
        if document.status == 200 and document.is_html:
            self._good, self._losses = [*self._good[-1:], document.url], 0
        if document.url == self._lost_at and document.status == 200:  # the new login has opened it
            self._control, self._lost_at, self._needless = document.url, None, 0
        return False

    async def has_ended(self, url: str) -> bool:
        """Return whether the session is over, given a suspicious answer for *url*. If so, close it."""
        has_ended = await self._ask_control(url)
        if has_ended is None:
            has_ended = self._is_worth_a_login(url)
        if has_ended:
            self._close(url)
        else:
            self._losses = 0
        return has_ended

    async def _ask_control(self, url: str) -> bool | None:
        """Return whether a control page asks for a login, or ``None`` if all that could serve as one are public."""
        # Not the latest page, which may be the link that has ended the session.
        for control in dict.fromkeys(filter(None, (self._control, self._seed, *self._good[:-1]))):
            if self.session.logs_out(control):
                continue
            page = await self.client.get(control)
            if self._asks(page):
                if control == url == self._lost_at and control != self._seed:  # it has been forbidden since
                    self._control = None
                    continue
                self._control = control
                return True
            if page.status != 200 or page.needs_scripts:
                continue
            if control == url:  # it is shown now, so the answer before was a passing one
                return False
            if control == self._control or self._asks(await self.client.get(control, anonymous=True)):
                self._control = control
                return False
        self._control = None
        return None

    def _is_worth_a_login(self, url: str) -> bool:
        if self.session.settings.form is None:
            return False
        if url == self._lost_at:
            self._needless += 1
            return False
        is_recent = self._clock() - self._opened_at < self.NEEDLESS_LOGIN_SECONDS
        return self._needless < self.MAX_NEEDLESS_LOGINS or not is_recent

    def _close(self, url: str) -> None:
        session = self.session
        suspects = {session.link_key(one): one for one in (self._last, url) if one and one != self._control}
        self._to_test = [one for key, one in suspects.items() if key in self._suspects and not session.logs_out(one)]
        self._suspects, self._lost_at, self._last = suspects, url, None
        self._losses += 1
        session.is_open = False
        self._stats.inc_value("login/expired")
