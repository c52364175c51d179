"""Sends a session's own requests, outside the queue, the budget and the archive: to log in, and to test the login."""

from scrapy import Request

from crawlproject.detect import logins
from crawlproject.download.faults import AddressRefused, fault_of, trouble
from crawlproject.formats import credentials, urls
from crawlproject.formats.document import Document
from crawlproject.formats.html.forms import Form, Submission
from crawlproject.options.logins import FormLogin
from crawlproject.runtime.robots import RobotsCache
from crawlproject.runtime.sessions import LoginRefused, LoginUnavailable, Session, Sessions
from crawlproject.runtime.side_requests import SideRequests, as_document
from crawlproject.storage.erasures import Erasures

SENT_BY = "_crawl_sent_by"
"""In the ``meta`` of these requests: their session, or ``None`` for one that is to be sent without."""
MAX_REDIRECTS = 20


class LoginClient:
    """Its methods raise :class:`LoginUnavailable` if a server fails, and :class:`LoginRefused`."""

    def __init__(
        self, session: Session, sessions: Sessions, side_requests: SideRequests, robots: RobotsCache, erased: Erasures
    ) -> None:
        self._session = session
        self._sessions = sessions
        self._side_requests = side_requests
        self._robots = robots
        self._erased = erased
        self.like: Request | None = None
        """The request whose proxy and download slot to use."""

    async def get(self, url: str, *, anonymous: bool = False) -> Document:
        """Return one of the site's pages. Redirects are followed while they stay in its session."""
        for _ in range(MAX_REDIRECTS):
            document = await self._send(Submission("GET", url), anonymous=anonymous)
            target = logins.redirect_of(document)
            if target is None or self._sessions.of(target) is not self._session:
                break
            if self._session.logs_out(target) or not self.may_fetch(target):
                break
            url = target
        return document

    def may_fetch(self, url: str) -> bool:
        """Return whether a page may be asked for as a test: it is not erased, and robots.txt allows it."""
        return not self._erased.covers(url) and self._robots.allows(url)

    async def submit(self, login: FormLogin) -> None:
        """Fill in the login form and send it. robots.txt is not asked, since the user has named the page."""
        page = await self._follow(Submission("GET", login.url), None)
        if self._session.settings.cookie_file and logins.logout_links(page):
            return
        form = _choose_form(page, login)
        for name in form.password_names:
            self._session.masks.add_password(name, login.fields.get(name, ""))
        self._session.masks.add_tokens(value for name, value in form.defaults if credentials.is_key(name, value))
        submission = form.submission(login.fields)
        self._check_destination(submission.url, page.url)
        answer = await self._follow(submission, page.url)
        if answer.status in (401, 403) or (answer.status >= 400 and answer.url == submission.url):
            raise LoginRefused(f"the form is answered with HTTP {answer.status}")
        is_back = answer.is_html and any(_takes(one, login) for one in answer.forms())
        if is_back and not logins.logout_links(answer):
            raise LoginRefused("the site shows the form again. Check the values of login.fields")

    def _check_destination(self, url: str, source: str) -> None:
        """Raise unless the user has named the origin that the form's fields are about to go to."""
        login, origin = self._session.settings.form, urls.origin(url)
        assert login is not None
        is_action = login.action is not None and origin == urls.origin(login.action)
        is_downgrade = source.startswith("https:") and not origin.startswith("https:")
        if not is_action and (is_downgrade or origin not in self._session.form_origins):
            raise LoginRefused(
                f"its form would go to {origin or 'no web address'}, and was not sent. If you trust that address, "
                "give it as login.action"
            )

    async def _follow(self, submission: Submission, referer: str | None) -> Document:
        """Send a request and follow its redirects, as a browser would, to any site: single sign-on needs that."""
        for _ in range(MAX_REDIRECTS):
            document = await self._send(submission, referer=referer)
            if (target := logins.redirect_of(document)) is None:
                return document
            if submission.body and document.status in (307, 308):
                self._check_destination(target, submission.url)
                submission = submission._replace(url=target)
            else:
                submission, referer = Submission("GET", target), None
        raise LoginRefused(f"it redirects more than {MAX_REDIRECTS} times")

    async def _send(self, submission: Submission, *, referer: str | None = None, anonymous: bool = False) -> Document:
        method, url, content_type, body = submission
        meta = {SENT_BY: None if anonymous else self._session, "dont_merge_cookies": True}
        request = self._side_requests.build_probe(url, self.like, **meta).replace(method=method, body=body)
        if content_type:
            request.headers[b"Content-Type"] = content_type
        if referer:  # protections against request forgery ask for both
            request.headers.update({b"Referer": referer, b"Origin": urls.origin(referer)})
        shown = url.partition("?")[0]
        try:
            response = await self._side_requests.probe(request, "login/requests")
        except AddressRefused as error:
            raise LoginRefused(str(error)) from None
        except Exception as error:
            raise LoginUnavailable(f"{shown}: {trouble(fault_of(error))}") from None
        if response.status >= 500 or response.status in (408, 429):
            raise LoginUnavailable(f"{shown} answers HTTP {response.status}")
        return as_document(url, response)


def _takes(form: Form, login: FormLogin) -> bool:
    return form.action is not None and login.fields.keys() <= set(form.names)


def _choose_form(page: Document, login: FormLogin) -> Form:
    """Return the form that has all the fields. One for signing up has more boxes, and often two for the password."""
    forms = page.forms() if page.is_html else []
    if fitting := [form for form in forms if _takes(form, login)]:
        return min(fitting, key=lambda form: (len(form.password_names) != 1, form.blanks))
    shown = page.url.partition("?")[0]
    if not forms:
        hint = "If scripts make it, log in with a browser and use cookies" if page.status < 400 else "Check login.url"
        raise LoginRefused(f"{shown} (HTTP {page.status}) has no form. {hint}")
    form = max(forms, key=lambda one: (bool(one.password_names), len(login.fields.keys() & set(one.names))))
    missing = ", ".join(repr(name) for name in login.fields if name not in form.names)
    problem = (
        f"has no field {missing}. Its fields are: {', '.join(form.names)}" if missing else "has a malformed action"
    )
    raise LoginRefused(f"the form at {shown} {problem}")
