"""Makes answers of fetches and probes, with what is known of each URL from before."""

from contextlib import suppress

from crawlproject.detect import texts
from crawlproject.detect.answers import Answer, Form
from crawlproject.detect.challenges import is_challenge
from crawlproject.detect.texts import Text
from crawlproject.formats import urls, warc
from crawlproject.formats.document import Document
from crawlproject.frontier.table import UrlTable
from crawlproject.model import Presence, Reason, Via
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

    def of_fetch(self, fetch: Fetch, *, is_known: bool) -> Answer:
        lease, visit = fetch.lease, fetch.visit
        answer = Answer(lease.id, lease.url, Form.REDIRECT, visit.status or 0)
        noindex = "noindex" in visit.robots
        if visit.reason == Reason.REDIRECTED:
            answer.target = visit.detail
        elif fetch.document:
            _read(answer, fetch.document, noindex=noindex)
        if is_known:
            self._recall(answer, noindex=noindex)
        return answer

    def of_probe(self, url_id: int, url: str, document: Document, *, noindex: bool) -> Answer:
        answer = Answer(url_id, url, Form.REDIRECT, document.status)
        if 300 <= document.status < 400:
            answer.target = urls.location(document.header(b"Location").encode(), document.url) or ""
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
        if answer.text and state.payload is not None:
            with suppress(OSError, ValueError):  # a finished file may have been moved away
                old = self._archive.exchange(state.payload)
                kind = next((value for name, value in old.headers if name.lower() == b"content-type"), b"")
                answer.old_text = Text(Document(answer.url, warc.content(old), kind.decode("latin-1")))

    def parent_title(self, answer: Answer) -> str | None:
        """Return the title of the page on which a URL was found, if that is known."""
        visit = next(self._store.latest_visits(self._table.parent.item(answer.url_id)), None)
        return str(visit["title"]) if visit and visit["title"] else None

    def is_known_redirect(self, answer: Answer) -> bool:
        """Return whether a URL redirects where it did before."""
        targets = [ids.item(0) for via, ids, _ in self._store.links(answer.url_id) if via == Via.REDIRECT]
        return not answer.was_page and any(self._store.url(target) == answer.target for target in targets)


def is_itself(answer: Answer) -> bool:
    """Return whether a known page is there, and at most slightly edited."""
    if answer.form != Form.PAGE or answer.text is None or answer.old_text is None:
        return False
    return texts.is_small_edit(answer.old_text, answer.text)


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
            answer.text = Text(
                Document(document.url, document.body, document.content_type), noindex=noindex
            )  # without its tree
