"""The sessions of the sites that have a login: their cookies and headers, and who may be sent them."""

import logging
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.downloadermiddlewares.cookies import CookiesMiddleware
from scrapy.http import Headers, Response

from crawlproject.detect.logins import is_logout
from crawlproject.formats import cookie_files, credentials, urls, warc
from crawlproject.formats.textfiles import FileError
from crawlproject.frontier.filters import UrlFilter, Withhold
from crawlproject.frontier.sites import Sites
from crawlproject.model import Reason
from crawlproject.options.logins import LoginSettings
from crawlproject.runtime.masking import Masks

logger = logging.getLogger(__name__)

MAX_LOGOUTS = 1000
_FORGERY_TOKEN = re.compile(r"[cx]srf", re.IGNORECASE)


class LoginRefused(Exception):
    """A login has failed in a way that trying again would not mend. The message says how."""


class LoginUnavailable(Exception):
    """A server that a login needs does not work now."""


class Session:
    """One site's credentials. They go only to the origins of its seeds, and its cookies also to its login form."""

    def __init__(self, settings: LoginSettings, proven_logouts: list[str]) -> None:
        self.settings = settings
        self.name = settings.site.name
        self.origins = {same for seed in settings.site.addresses for same in same_site(urls.origin(seed))}
        form = settings.form
        self.login_url = form.url if form else None
        named = [url for url in (form.url, form.action) if url] if form else []
        self.form_origins = {same for url in named for same in same_site(urls.origin(url))}
        self.masks = Masks()
        self.bodies_with_tokens = WeakKeyDictionary[Request, bytes]()
        """The pages whose tokens have been masked, as the browser needs them: their scripts send the tokens back."""
        self.number = 0
        """Counts the logins, so that a late answer to an earlier session is not held against this one."""
        self.is_open = False
        self.refusal = ""
        self.is_withheld = False
        """Whether its URLs are skipped after a refusal, because a pause would also stop another site."""
        self.proven_logouts = proven_logouts
        self._logouts: dict[str, None] = {}
        self._jars = CookiesMiddleware()

        self._headers = {name: value for name, value in settings.headers.items() if name.lower() != "cookie"}
        tokens = {name: value.rpartition(" ")[2] for name, value in self._headers.items()}  # without "Bearer"
        for name, value in (*tokens.items(), *(form.fields.items() if form else ())):
            if credentials.SECRET_NAME.search(name):
                self.masks.add_password(name, value)
        self.masks.add_credentials(settings.from_environment)
        self._start_cookies()

    def reset(self) -> None:
        """Go back to the cookies that the user gave. Their file is read again, as it may have been renewed."""
        self._jars = CookiesMiddleware()
        self._start_cookies()
        if self.settings.cookie_file:
            self._load_cookie_file()

    def _start_cookies(self) -> None:
        given = [value for name, value in self.settings.headers.items() if name.lower() == "cookie"]
        pairs = cookie_pairs(";".join(given))
        self.masks.add_credentials(value for name, value in pairs.items() if credentials.is_login_token(name, value))
        for origin in self.origins:
            self.keep_cookies(f"{origin}/", [f"{name}={value}; Path=/".encode() for name, value in pairs.items()])

    def _load_cookie_file(self) -> None:
        path, hostnames = self.settings.cookie_file, set(map(urls.hostname, self.origins | self.form_origins))
        assert path is not None
        try:
            cookies = [cookie for cookie in cookie_files.read(path) if any(map(cookie.is_for, hostnames))]
        except FileError as error:
            raise LoginRefused(str(error).rstrip(".")) from None
        expired = [cookie for cookie in cookies if cookie.expires is not None and cookie.expires <= time.time()]
        names = ", ".join(sorted({cookie.name for cookie in expired}))
        if len(expired) == len(cookies) and not self.settings.form:
            problem = f"only expired cookies ({names})" if cookies else "no cookie"
            raise LoginRefused(f"{path} has {problem} for {urls.hostname(self.name)}. Log in, and export it again")
        if expired:
            logger.warning("%s: these cookies for %s have expired, and are not sent: %s.", path, self.name, names)
        for cookie in (cookie for cookie in cookies if cookie not in expired):
            line = f"{cookie.name}={cookie.value}; Path={cookie.path}" + "; Secure" * cookie.is_secure
            origins = [one for one in self.origins | self.form_origins if cookie.is_for(urls.hostname(one))]
            for origin in origins:
                has_domain = cookie.has_subdomains and "." in cookie.domain and not cookie.domain[-1].isdigit()
                self.keep_cookies(f"{origin}/", [(line + f"; Domain={cookie.domain}" * has_domain).encode()])

    def _request(self, url: str) -> Request:
        """Return a request that picks a URL's jar. A server that a login only passes through has one of its own."""
        origin = urls.origin(url)
        is_named = origin in self.origins or origin in self.form_origins
        return Request(url, meta={"cookiejar": None if is_named else origin, "verbatim_url": True})

    def cookies_for(self, url: str) -> dict[str, str]:
        return cookie_pairs(self._cookie_header(url))

    def script_cookies(self, url: str) -> list[str]:
        """Return ``Set-Cookie`` values for the tokens against request forgery, which scripts copy into a header."""
        cookies = self.cookies_for(url).items()
        return [f"{name}={value}; Path=/" for name, value in cookies if _FORGERY_TOKEN.search(name)]

    def _cookie_header(self, url: str) -> str:
        self._jars.process_request(request := self._request(url))
        return (request.headers.get(b"Cookie") or b"").decode(errors="replace")

    def headers_for(self, url: str) -> dict[str, str]:
        """Return the headers, with ``Cookie``, for a request of this session."""
        headers = dict(self._headers) if urls.origin(url) in self.origins else {}
        if cookies := self._cookie_header(url):
            headers["Cookie"] = cookies
            self._mask_cookies(cookies)  # those in use must not be the ones to be forgotten
        return headers

    def keep_cookies(self, url: str, lines: Sequence[bytes]) -> None:
        """Take the values of ``Set-Cookie`` headers."""
        self._jars.process_response(self._request(url), Response(url, headers={b"Set-Cookie": list(lines)}))
        for line in lines:
            self._mask_cookies(line.decode(errors="replace").partition(";")[0])

    def _mask_cookies(self, text: str) -> None:
        pairs = [(name, value.strip('"')) for name, value in cookie_pairs(text).items()]
        self.masks.add_tokens(value for name, value in pairs if credentials.is_login_token(name, value))

    def note_logouts(self, links: Iterable[str]) -> None:
        self._logouts |= dict.fromkeys(self.link_key(url) for url in links if not is_logout(url))
        while len(self._logouts) > MAX_LOGOUTS:
            del self._logouts[next(iter(self._logouts))]

    def logs_out(self, url: str) -> bool:
        if url in self.settings.site.addresses:
            return False
        if self._logouts or self.proven_logouts:
            key = self.link_key(url)
            if key in self._logouts or key in self.proven_logouts:
                return True
        return is_logout(url)

    def link_key(self, url: str) -> str:
        """Return what a link has in common with the same link in another session."""
        return credentials.without_session_tokens(self.masks.apply_to_text(url))


class Sessions(UrlFilter):
    """Finds a URL's session, and withholds the links that would end it."""

    def __init__(self, logins: Sequence[LoginSettings], sites: Sites, notes: dict[str, Any]) -> None:
        """The links that have proved to log out are kept in ``notes``, for later runs."""
        self._sites = sites
        proven = notes.setdefault("logouts", {}) if logins else {}
        self._sessions = {one.site: Session(one, proven.setdefault(one.site.name, [])) for one in logins}
        self._at_origin = {origin: session for session in self for origin in session.origins}
        self._sites_at = Counter(origin for site in sites for origin in set(map(urls.origin, site.addresses)))

    def __iter__(self) -> Iterator[Session]:
        return iter(self._sessions.values())

    def __len__(self) -> int:
        return len(self._sessions)

    def of(self, url: str) -> Session | None:
        """Return the session that a URL is fetched in, if any."""
        origin = urls.origin(url)
        if origin not in self._at_origin:
            return None
        site = self._sites.of(url)
        if site is None:  # outside its prefix, as a site's pictures may be
            return None if self.is_shared(origin) else self._at_origin[origin]
        session = self._sessions.get(site)
        return session if session and origin in session.origins else None

    def is_shared(self, origin: str) -> bool:
        """Return whether several sites have seeds at an origin."""
        return self._sites_at[origin] > 1

    def check(self, url_id: int, url: str) -> Withhold | None:
        if not self._sessions:
            return None
        own, site = self.of(url), self._sites.of(url)
        session = own or (self._sessions.get(site) if site else None)
        if session and session.logs_out(url):
            return Withhold(Reason.ACTION_LINK)
        return Withhold(Reason.IGNORED) if own and own.is_withheld else None

    @property
    def refused(self) -> list[Session]:
        return [session for session in self if session.refusal]

    def without_secrets(self, exchange: warc.Exchange) -> warc.Exchange:
        """Return an exchange as it may be archived."""
        if (session := self.of(exchange.url)) is None:
            return exchange
        names = {name.lower().encode() for name in session.settings.headers}
        sent = [
            (name, session.masks.apply(text)) for name, text in exchange.request_headers if name.lower() not in names
        ]
        url = session.masks.apply_to_text(exchange.url)
        return replace(session.masks.apply_to_exchange(exchange), url=url, request_headers=sent)


def same_site(origin: str) -> set[str]:
    """Return an origin, with its https and "www." forms, to which a site often redirects."""
    scheme, _, server = origin.partition("://")
    servers = {server}
    if "." in server and not urls.hostname(origin)[-1:].isdigit():
        servers |= {server.removeprefix("www."), f"www.{server.removeprefix('www.')}"}
    return {f"{one}://{name}" for one in {scheme, "https"} for name in servers}


def cookies_in(headers: Headers) -> dict[str, str]:
    """Return the cookies that a request's headers send."""
    return cookie_pairs((headers.get(b"Cookie") or b"").decode(errors="replace"))


def cookie_pairs(header: str) -> dict[str, str]:
    parts = (part.strip().partition("=") for part in header.split(";"))
    return {name: value for name, _, value in parts if name}
