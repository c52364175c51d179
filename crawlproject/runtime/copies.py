"""Shows a response's content to the frontier, which looks for its original."""

from collections.abc import Sequence

from scrapy.http import Response

from crawlproject.formats.document import Document
from crawlproject.frontier.core import Frontier
from crawlproject.model import Change, Flag, Kind, Links
from crawlproject.runtime.attempt import Attempt


def examine(frontier: Frontier, attempt: Attempt, response: Response, links: Sequence[Links]) -> None:
    """An error page is no content: it has no original, and says nothing of a rule."""
    lease, visit = attempt.lease, attempt.visit
    if not frontier.sieve.settings.enabled or lease.kind != Kind.PAGE or frontier.table.has(lease.id, Flag.EXEMPT):
        return
    if response.status != 200 or visit.reason or not visit.is_page:
        return
    if visit.change == Change.UNCHANGED:
        return
    shown = Document(lease.url, response.body, attempt.content_type).content()
    reading = frontier.sieve.read(lease, shown, links)
    attempt.duplicate_of, attempt.similar_to = (
        None if url_id is None else frontier.store.url(url_id) for url_id in (reading.original, reading.similar)
    )
