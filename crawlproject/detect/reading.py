"""Makes answers of fetches and probes, with what is known of each URL from before."""

from crawlproject.detect.answers import Answer, Form, pattern
from crawlproject.detect.challenges import is_challenge
from crawlproject.detect.texts import Text
from crawlproject.formats import urls
from crawlproject.formats.document import Document
from crawlproject.formats.http_dates import http_date
from crawlproject.frontier.index import UNKNOWN
from crawlproject.frontier.redirects import stored_target
from crawlproject.frontier.table import UrlTable
from crawlproject.model import Kind, PageState, Presence, Reason
from crawlproject.steps import Fetch
from crawlproject.storage.archive import Archive
from crawlproject.storage.sqlite import SqliteStore

MAX_SIZE = 1024 * 1024
"""No site sends a larger page in place of all others."""


class AnswerReader:
    def __init__(self, table: UrlTable, store: SqliteStore, archive: Archive) -> None:
        self._table = table
        self._store = store
        self._archive = archive

    def of_fetch(self, fetch: Fetch, state: PageState, *, is_unchanged: bool) -> Answer:
        """Read a fetch, given the page state that it would leave."""
        lease, visit = fetch.lease, fetch.visit
        answer = Answer(lease.id, lease.url, Form.REDIRECT, visit.status or 0, is_first=not state.tried)
        noindex = "noindex" in visit.robots
        if visit.reason == Reason.REDIRECTED:
            answer.target = visit.detail
            if fetch.document and fetch.document.status < 300 and is_challenge(fetch.document, noindex=noindex):
                answer.form = Form.CHALLENGE
        elif fetch.document:
            _read(answer, fetch.document, noindex=noindex)
        if fetch.is_not_modified:
            answer.form, answer.is_not_modified = Form.PAGE, True
        if answer.form == Form.PAGE:
            is_generated = "html" in visit.content_type or "json" in visit.content_type
            answer.is_file = not (lease.kind == Kind.PAGE and visit.is_page and is_generated)
            if state.tried and state.modified and not state.etag:
                answer.modified = http_date(state.modified)
        if state.tried and not is_unchanged:
            self._recall(answer, noindex=noindex)
        return answer

    def of_probe(self, url_id: int, url: str, document: Document, *, noindex: bool) -> Answer:
        answer = Answer(url_id, url, Form.REDIRECT, document.status)
        if 300 <= document.status < 400:
            answer.target = urls.location(document.header(b"Location").encode(), document.url) or ""
        elif document.status < 300 and (target := document.redirect) and not is_challenge(document, noindex=noindex):
            answer.target = target
        else:
            _read(answer, document, noindex=noindex)
        self._recall(answer, noindex=noindex)
        return answer

    def _recall(self, answer: Answer, *, noindex: bool) -> None:
        state = self._store.page_states.get(answer.url_id)
        if state is None or state.standing not in (Presence.PRESENT, Presence.REDIRECTING):
            return
        answer.was_page, answer.old_digest = True, state.digest
        if answer.form == Form.PAGE and noindex and not state.noindex:
            answer.form = Form.NOINDEX
        if answer.text and state.payload is not None and (old := self._archive.document(state.payload, answer.url)):
            answer.old_text = Text(old)

    def parent_title(self, answer: Answer) -> str | None:
        """Return the title of the page on which a URL was found, if that is known."""
        visit = next(self._store.latest_visits(self._table.parent.item(answer.url_id)), None)
        return str(visit["title"]) if visit and visit["title"] else None

    def is_known_redirect(self, answer: Answer) -> bool:
        """Return whether a URL redirects where it did before, but for a token or the like in the query."""
        if answer.was_page or (target := stored_target(self._store, answer.url_id)) == UNKNOWN:
            return False
        return pattern(answer.target) == pattern(self._store.url(target))


def _read(answer: Answer, document: Document, *, noindex: bool) -> None:
    if is_challenge(document, noindex=noindex):
        answer.form = Form.CHALLENGE
    elif document.status in (404, 410):
        answer.form = Form.MISSING
    elif document.status >= 300:
        answer.form = Form.REFUSAL
    else:
        answer.form = Form.PAGE
        if len(document.body) <= MAX_SIZE and not document.is_cut:
            without_tree = Document(document.url, document.body, document.content_type)  # it is kept for a while
            answer.text = Text(without_tree, noindex=noindex)
