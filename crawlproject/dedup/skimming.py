"""Decides which pages may be skimmed.

Reading all of a page's text costs as much as fetching it. So where a kind of URL keeps giving new content, a page is
judged by an excerpt: a title that its domain has not shown proves that it is no duplicate, and one new block proves
that it has new content. Every other page is read whole, and so are the skimmed pages that it may repeat.
Those come from the archive, so a skimmed page whose record has been lost or moved away is no later page's original.
"""

from collections.abc import Callable

from crawlproject.formats.document import Document
from strategies.duplicates.novelty import BOILERPLATE_PAGES
from strategies.templates import url_template

StoredPages = Callable[[int], Document | None]
"""Returns the stored copy of the page with an id, or ``None`` if that cannot be read."""


class Soundness:
    """Keeps a score for each kind of URL. It is not stored, since a few pages prove a kind again."""

    SOUND = BOILERPLATE_PAGES
    """So many pages are read whole first, which is enough to learn their template."""
    MAX_SCORE = 32
    PENALTY = 4
    """A page that is read twice wastes less than this many skimmed ones save."""
    MAX_KINDS = 50_000

    def __init__(self) -> None:
        self._scores: dict[str, int] = {}

    def is_sound(self, url: str) -> bool:
        return self._scores.get(url_template(url), 0) >= self.SOUND

    def reward(self, url: str) -> None:
        """Count a page that had new content."""
        if len(self._scores) > self.MAX_KINDS:
            self._scores.clear()
        kind = url_template(url)
        self._scores[kind] = min(self._scores.get(kind, 0) + 1, self.MAX_SCORE)

    def penalise(self, url: str) -> None:
        """Count a page that had no new content, or that was skimmed in vain."""
        kind = url_template(url)
        if kind in self._scores:
            self._scores[kind] = max(self._scores[kind] - self.PENALTY, 0)
