"""Gives a visit its first account of what the page has yielded, from which a strategy may learn."""

from crawlproject.formats.document import Document
from crawlproject.steps import Fetch, ResponseStep


class YieldRecorder(ResponseStep):
    """Takes all but errors, redirects and ``noindex`` pages for new content. Later steps may know better."""

    def inspect(self, fetch: Fetch, document: Document) -> None:
        visit = fetch.visit
        visit.is_novel = 200 <= document.status < 300 and "noindex" not in visit.robots
        visit.items = 0
