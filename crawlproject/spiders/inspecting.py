"""What a response says to a check, which wants every reference and follows none from a leaf."""

from scrapy.http import Response

from crawlproject.formats import html
from crawlproject.model import Fragments, Kind, Links, Via
from crawlproject.runtime.attempt import Attempt
from crawlproject.spiders.reading import REDIRECTS, Reader, document_of


class Inspector(Reader):
    async def read(self, response: Response, attempt: Attempt) -> list[Links]:
        if attempt.lease.kind == Kind.CHECK_ONLY and response.status not in REDIRECTS:
            return []
        return await super().read(response, attempt)

    def _redirect(self, response: Response, attempt: Attempt, target: str) -> list[Links]:
        if "#" in target:
            attempt.visit.fragments = Fragments(None, {target.partition("#")[0]: {html.fragment(target): ""}})
        return super()._redirect(response, attempt, target)

    def _page(self, response: Response, attempt: Attempt) -> list[Links]:
        """nofollow is not obeyed: a staging site says it on every page, and would pass unread."""
        visit = attempt.visit
        document = document_of(response, attempt)
        found = document.references()
        page = found.document
        self._describe(response, attempt, page)
        # The stub of a page that has moved may pass a fragment on with a script.
        visit.fragments = Fragments(None if page.refresh else found.names, found.fragments)
        groups = {Via.LINK: found.links, Via.MALFORMED: page.malformed, Via.ASSET: found.files}
        return [Links(via, list(group), list(group.values())) for via, group in groups.items() if group]
