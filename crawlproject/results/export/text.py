"""The text of a stored page."""

import re
from collections import Counter

from resiliparse.extract.html2text import extract_plain_text

from crawlproject.formats import html
from crawlproject.formats.document import Document
from crawlproject.results.pages import StoredPage

MAX_DEPTH = 1000
"""The extractor's time grows with the square of the depth: 30,000 unclosed tags would take it half a minute."""

_TEXT_TYPE = re.compile(r"\s*(?:text/|application/(?:[\w.-]+\+)?(?:json|xml)\b)", re.IGNORECASE)
_TAG = re.compile(r"<(/?)([a-zA-Z][^\s/<>]*+)")
# These have no content, or end where the next one starts.
_FLAT = re.compile(r"area|br|col|hr|img|input|link|meta|source|wbr|path|use|a|p|li|d[dt]|t[dhr]|option")


def extract(page: StoredPage, *, main: bool) -> str | None:
    """Return a page's text, or ``None`` if it has none, as a picture or a PDF file."""
    content_type = page.headers.get("content-type", "")
    if not html.is_html(content_type, page.body):
        return page.text if _TEXT_TYPE.match(content_type) else None
    markup = page.text
    if _is_too_deep(markup):
        return Document(page.url, page.body, content_type).text()
    # A page of nothing but links has no main text, and is better found by those than not at all.
    return (_plain(markup, main=True) if main else "") or _plain(markup, main=False)


def _plain(markup: str, *, main: bool) -> str:
    return extract_plain_text(markup, main_content=main, list_bullets=False, alt_texts=False).strip()


def _is_too_deep(markup: str) -> bool:
    if markup.count("<") <= 2 * MAX_DEPTH:
        return False
    unclosed, depth = Counter[str](), 0
    for tag in _TAG.finditer(markup):
        name, step = tag[2].lower(), -1 if tag[1] else 1
        if unclosed[name] + step >= 0 and not _FLAT.fullmatch(name):
            unclosed[name] += step
            if (depth := depth + step) > MAX_DEPTH:
                return True
    return False
