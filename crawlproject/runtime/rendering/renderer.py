"""Hands a downloaded page to the browser, and returns what its scripts have made of it."""

import html
import re
from typing import NamedTuple

from scrapy.statscollectors import StatsCollector

from crawlproject.download.browser import Browser, BrowserResponse, Rendered, RenderError, header_pairs
from crawlproject.formats import urls
from crawlproject.formats.document import Document
from crawlproject.formats.printing import printable
from crawlproject.runtime.attempt import Attempt
from crawlproject.runtime.rendering.gateway import Gateway
from crawlproject.runtime.sessions import Sessions

_BASE = re.compile(rb"<base\s[^>]*\bhref=")
_HEAD_START = re.compile(rb"(?:<!DOCTYPE html>)?(?:<html[^>]*>)?(?:<head(?: [^>]*)?>)?(?:<meta charset[^>]*>)?")


class Rendering(NamedTuple):
    document: Document
    cut_short: str
    """Which limit has ended it early, if one has."""
    blocked: str
    """Which of its requests were not allowed, if any."""
    missing: str
    """Which script of another site could not be had, if any."""


class Renderer:
    def __init__(self, browser: Browser, gateway: Gateway, sessions: Sessions, stats: StatsCollector) -> None:
        self._browser = browser
        self._gateway = gateway
        self._sessions = sessions
        self._stats = stats

    async def render(self, attempt: Attempt, url: str, plain: Document) -> Rendering:
        """Render a response at ``url``, which may have a fragment. Raise ``RenderError`` if the page is not whole."""
        session = self._sessions.of(url)
        headers, sent = header_pairs(plain.headers), plain.body
        if session:
            headers += [("Set-Cookie", cookie) for cookie in session.script_cookies(url)]
            sent = session.bodies_with_tokens.get(attempt.request, sent)
        page = BrowserResponse(plain.url, plain.status, headers, sent)
        self._stats.inc_value("render/renderings")
        requests = self._gateway.open(attempt)
        try:
            rendered = await self._browser.render(url, page, requests.fetch)
        finally:
            outcome = requests.close()
        if outcome.failure:
            raise RenderError(f"a request failed: {outcome.failure}")
        body, target = _with_base(rendered, url), rendered.navigated_to
        if session:  # scripts may have put into the page what the response lacked
            body = session.masks.apply(body, tokens=attempt.is_read)
            target = target and session.masks.apply_to_text(target)
        cut_short = outcome.detail if outcome.has_met_limit else printable(rendered.detail)
        return Rendering(plain.rendered(body, target), cut_short, outcome.detail, outcome.missing)


def _with_base(rendered: Rendered, url: str) -> bytes:
    """Return the page, with a ``<base>`` if a script has changed its address. So relative links keep their meaning."""
    body, folder = rendered.html, urls.resolve(".", rendered.url)
    if folder in (None, urls.resolve(".", url)) or _BASE.search(body):
        return body
    start = _HEAD_START.match(body)
    assert start is not None
    base = f'<base href="{html.escape(rendered.url.partition("#")[0])}">'
    return start[0] + base.encode(errors="replace") + body[start.end() :]
