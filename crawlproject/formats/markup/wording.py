"""What each fault is called, and what it says to a site's owner."""

import re

from crawlproject.formats.markup import syntax
from crawlproject.formats.markup.tokens import Problem

MAX_QUOTED = 60  # characters of a page in a message

MESSAGES = {
    "unclosed-element": "{tag} is not closed before {subject}.",
    "stray-end-tag": "{tag} has nothing to close here.",
    "closed-paragraph": "</p> has no open <p>. A block such as <div> or <ul> ends a paragraph by itself.",
    "misplaced-tag": "{tag} is not allowed {subject}.",
    "misplaced-text": "Text is not allowed {subject}.",
    "self-closing": "The slash does not close {tag} in HTML. Write an end tag.",
    "malformed-tag": "{tag} is malformed: {subject}.",
    "duplicate-attribute": "{tag} has the attribute {subject} twice.",
    "malformed-comment": "A comment must start with <!-- and end with -->, with neither in between.",
    "xml-syntax": "{subject} is XML, which a page served as HTML cannot use here.",
    "unescaped-less-than": "This < starts no tag. Write &lt; for the sign itself.",
    "bad-reference": "{subject} is no valid character reference. Check it and its semicolon, or write & as &amp;.",
    "bad-character": "The character {subject} is not allowed in HTML.",
    "bad-encoding": "The page is read as UTF-8, but has bytes of another encoding.",
    "cut-off": "The page ends inside {subject}.",
    "missing-doctype": "The page does not start with <!DOCTYPE html>, so browsers lay it out in quirks mode.",
    "old-doctype": "The doctype is outdated or malformed. Write <!DOCTYPE html>.",
    "bad-xml": "The page is served as XML, and browsers stop at this error: {subject}.",
    "duplicate-id": 'The id "{subject}" is already used on this page.',
    "missing-title": "The page has no <title>.",
    "empty-title": "The <title> is empty.",
    "missing-alt": "{tag} has no alt text.",
    "syntax": "The HTML is not valid here ({subject}).",
    "not-checked": "The rest of the page was not checked: {subject}.",
}


def describe(problem: Problem) -> tuple[str, str, str]:
    """Return the message, the element with its first class, and the subject."""
    name = element = _short(problem.token.name) if problem.token else ""
    if problem.token and (classes := syntax.attributes(problem.token.attributes).get("class", "").split(None, 1)):
        element += f".{_short(classes[0])}"
    subject = _short(problem.subject)
    return MESSAGES[problem.code].format(tag=f"<{name}>", subject=subject), element, subject


def _short(text: str) -> str:
    return re.sub(r"\s", " ", text if len(text) <= MAX_QUOTED else f"{text[:MAX_QUOTED]}…")
