"""One response, reduced to what it says about its site."""

from dataclasses import dataclass
from enum import StrEnum
from urllib.parse import parse_qs

from crawlproject.detect import texts
from crawlproject.detect.texts import Text
from crawlproject.formats.printing import printable
from crawlproject.steps import Fetch


class Form(StrEnum):
    """What a site gives for a URL. The values are stored in ``Site.doubt``."""

    PAGE = "page"
    NOINDEX = "noindex"
    """A page that has not said noindex before."""
    MISSING = "missing"
    REFUSAL = "refusal"
    """Any other 4xx status."""
    REDIRECT = "redirect"
    CHALLENGE = "challenge"
    ROBOTS = "robots"
    """robots.txt forbids it."""


@dataclass(slots=True, eq=False)
class Answer:
    url_id: int
    url: str
    form: Form
    status: int = 0
    target: str = ""
    """Where it redirects to."""
    text: Text | None = None
    is_file: bool = False
    """Whether it is a file, such as a PDF or an asset. Web servers go on serving those when an application fails."""
    is_first: bool = False
    """Whether its URL has never been fetched before."""
    was_page: bool = False
    """Whether its URL is known as a page, so that a good copy is at stake."""
    old_text: Text | None = None
    """That copy, if the archive has it."""
    old_digest: int = 0
    modified: float | None = None
    """Its Last-Modified date, if it has no ETag."""
    is_not_modified: bool = False
    asked: int = 0
    answered: int = 0
    """When its request left and its response came, as positions in one sequence."""
    held: Fetch | None = None
    held_at: float = 0.0
    is_target: bool = False
    """Whether a suspicious redirect led to it, as to a login page."""
    has_twin: bool = False
    """Whether another address has shown the same page."""
    weight: float = 1.0
    """How much it counts as evidence, beside a 403."""

    @property
    def is_intact(self) -> bool:
        """Whether a known page is there with all its words."""
        if self.form != Form.PAGE or self.text is None or self.old_text is None:
            return False
        return texts.is_intact(self.old_text, self.text)

    @property
    def is_small_edit(self) -> bool:
        if self.form != Form.PAGE or self.text is None or self.old_text is None:
            return False
        return texts.is_small_edit(self.old_text, self.text)

    def may_be_same(self, other: "Answer") -> bool:
        """Return whether this could be the page that has replaced another, although that cannot be shown."""
        if other.form != Form.PAGE or not other.was_page or other.is_small_edit:
            return False
        if self.is_not_modified and self.modified and other.modified:
            return other.modified <= self.modified  # a server compares only the dates
        return bool(self.was_page and self.text and other.text and self.text.resembles(other.text))

    def is_reached_from(self, other: "Answer") -> bool:
        """Return whether another answer redirects here, or to this login page with another address to return to."""
        if not other.target:
            return False
        if self.url in (other.target, other.target.partition("?")[0]):
            return True
        return pattern(self.url) == pattern(other.target) and self.text is not None and self.text.is_gate

    def shows_same(self, other: "Answer") -> bool:
        """Return whether two addresses show one page, and did not do so all along."""
        if self.text is None or other.text is None or self.url_id == other.url_id:
            return False
        if self.old_text and other.old_text:
            return texts.have_merged(self.old_text, self.text, other.old_text, other.text)
        if self.was_page and other.was_page and self.old_digest == other.old_digest:
            return False
        return self.text.is_same(other.text)

    def describe(self) -> str:
        """Return what it is, to complete "every page ..."."""
        match self.form:
            case Form.REDIRECT:
                return f"redirects, as to {printable(pattern(self.target))[:200]}"
            case Form.NOINDEX:
                return "says noindex"
            case Form.CHALLENGE:
                return f"is a bot challenge (HTTP {self.status})"
            case Form.ROBOTS:
                return "is forbidden by robots.txt"
            case Form.PAGE if self.text and self.text.all_words:
                return f"shows the same: {self.text.excerpt()!r}"
            case Form.PAGE:
                return "is empty"
        return f"answers HTTP {self.status}"


def pattern(url: str) -> str:
    """Return a URL without its parameters' values, which may hold a session's id or an address to return to."""
    path, _, query = url.partition("?")
    path = path.partition(";")[0]
    return f"{path}?{'&'.join(sorted(parse_qs(query, keep_blank_values=True)))}" if query else path
