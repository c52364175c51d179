"""Makes one site on loopback out of real pages from many sites. Only their addresses change.

A page keeps its markup and its links. A link to its own site leads to another page of the set, and two links lead to
one page only if they did before, or if the set runs out. Every other address is turned to a host outside the scope.
"""

import html
import random
import re
from collections.abc import Sequence
from itertools import cycle
from pathlib import Path
from urllib.parse import urldefrag, urljoin, urlsplit

from benchmarks.labelled_pages import LabelledPage

#: As an application answers: compressed and in chunks, with no validators, and never with 304.
DIRECTIVES = """
    default_type text/html; charset utf-8; gzip on;
    etag off; if_modified_since off; add_header Last-Modified "";
"""
OTHER_HOST = "127.0.0.2"
UNKNOWN_URL = "http://unknown.invalid/"  # for the few pages that come without one

_TAG = re.compile(
    r"<(?:!--.*?-->|script\b.*?</script"  # matched only to be passed over
    r"""|(a|area|base|i?frame|link|meta)(?=[\s/])(?:=\s*"[^"]*"|=\s*'[^']*'|[^>])*+>)""",
    re.IGNORECASE | re.DOTALL,
)
_ATTRIBUTE = re.compile(r"""([^\s/>="']+)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""")
#: The two slashes before a host, as markup, JSON and character references spell them.
_SLASHES = [
    re.compile(rf"{slashes}(?<![\w+]{slashes})(?!127\.0\.0\.[12]:)(?=[\w%\[])")
    for slashes in ("//", r"\\/\\/", "&#x2[Ff];&#x2[Ff];", "&#47;&#47;")
]


def write(pages: Sequence[LabelledPage], folder: Path, origin: str) -> None:
    """Write the site that ``origin`` is to serve. Its ``index.html`` links to every page."""
    paths = [_path(number, page) for number, page in enumerate(pages)]
    for page, path in zip(pages, paths, strict=True):
        others = [other for other in paths if other != path]
        random.Random(path).shuffle(others)
        rewriter = _Rewriter(page.url or UNKNOWN_URL, origin, path, others)
        file = folder / path.lstrip("/")
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(rewriter.page(page.body.decode()).encode())
    items = "".join(f'<li><a href="{path}">{path}</a>\n' for path in paths)
    (folder / "index.html").write_text(f"<!doctype html><title>All pages</title><ul>\n{items}</ul>", "utf-8")


def _path(number: int, page: LabelledPage) -> str:
    """Return a path such as ``/product/12-blue-shirt``."""
    last_segment = urlsplit(page.url).path.rstrip("/").rpartition("/")[2]
    words = re.findall("[a-z0-9]+", last_segment.lower()[:80]) or ["home"]
    return f"/{page.type}/{number}-{'-'.join(words)}"


def _site(url: str) -> str:
    return (urlsplit(url).hostname or "").removeprefix("www.")


class _Rewriter:
    """Turns the addresses in one page, which was at ``url`` and will be at ``path``."""

    def __init__(self, url: str, origin: str, path: str, others: list[str]) -> None:
        self._base = url
        self._site = _site(url)
        self._origin = origin
        self._outside = f"{OTHER_HOST}:{urlsplit(origin).port}"
        self._path = path
        self._targets = {urldefrag(url).url: path}
        self._unused = cycle(others or [path])

    def page(self, text: str) -> str:
        text = _TAG.sub(self._tag, text)
        for slashes in _SLASHES:  # what is left: assets, forms, scripts and text
            text = slashes.sub(rf"\g<0>{self._outside}/", text)
        return text

    def _tag(self, match: re.Match[str]) -> str:
        tag, name = match[0], (match[1] or "").lower()
        if not name:
            return tag
        attributes = {found[1].lower(): found for found in reversed(list(_ATTRIBUTE.finditer(tag)))}
        values = {key: html.unescape(found[found.lastindex or 0]).strip() for key, found in attributes.items()}
        if name == "meta":  # Some crawlers would take a refresh for a redirect, and not read the page.
            return "" if values.get("http-equiv", "").lower() == "refresh" else tag
        key = next((key for key in ("href", "xlink:href", "src") if key in values), None)
        if key is None:
            return tag
        if name == "base":
            self._base = urljoin(self._base, values[key])
        if name == "base" or "canonical" in values.get("rel", "").lower():
            address = self._origin + self._path
        else:
            address = self._link(values[key])
        start, end = attributes[key].span()
        return f'{tag[:start]}{key}="{html.escape(address)}"{tag[end:]}'

    def _link(self, href: str) -> str:
        if not href or href.startswith("#"):
            return href
        try:
            url, fragment = urldefrag(urljoin(self._base, href))
        except ValueError:  # a malformed host
            return f"http://{self._outside}/"
        fragment = fragment and f"#{fragment}"
        if not url.startswith(("http:", "https:")):
            return href
        if _site(url) != self._site:
            return f"http://{self._outside}/{url.partition(':')[2].lstrip('/')}{fragment}"
        if url not in self._targets:
            self._targets[url] = next(self._unused)
        origin = self._origin if urlsplit(href).netloc else ""
        return origin + self._targets[url] + fragment
