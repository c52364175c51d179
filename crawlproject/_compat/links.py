"""A speed-up for Scrapy's link extractor, which overrides two of its private methods."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from operator import attrgetter
from typing import Any
from urllib.parse import urljoin, urlparse  # noqa: TID251 (the links must be Scrapy's, even where a browser's differ)

from lxml import etree
from scrapy import Selector
from scrapy.link import Link
from scrapy.linkextractors import lxmlhtml
from scrapy.utils.misc import rel_has_nofollow
from scrapy.utils.url import url_is_from_any_domain
from w3lib.html import HTML5_WHITESPACE
from w3lib.url import safe_url_string

from crawlproject._compat.known import recognises

CACHED_URLS = 16_384
MAX_CACHED_LENGTH = 512

_SCHEMES = frozenset({"http", "https", "file", "ftp"})
_FOLDER = re.compile(r"(https?://[^/?#]+/)(?:[^?#]*/)?").match
_FROM_ROOT = re.compile(r"https?://\w|/\w", re.ASCII).match
_FROM_FOLDER = re.compile(r"[\w.][^:]*", re.ASCII).fullmatch
_PLAIN_FRAGMENT = re.compile(r"[\w.-]+", re.ASCII).fullmatch


class FastLinkExtractor(lxmlhtml.LxmlLinkExtractor):
    """Finds the same links as Scrapy's, which visits every element from Python and parses each URL five times."""

    def _fast_links(self, selector: Selector, response_url: str, encoding: str, base_url: str) -> list[Link]:
        inner = self.link_extractor
        # process_value sees every link, and may answer anything. Older Scrapys may compare canonical URLs here.
        if inner.process_attr is not lxmlhtml._identity or not isinstance(inner.link_key, attrgetter):
            return super()._extract_links(selector, response_url, encoding, base_url)
        resolve = _resolver(base_url, response_url, encoding)
        links: list[Link] = []
        seen: set[str] = set()
        for element, href in self._references(selector.root):
            url = resolve(href.strip(HTML5_WHITESPACE) if inner.strip else href)
            if url is None or (inner.unique and url in seen):
                continue
            seen.add(url)
            text = _text(element) if len(element) else element.text or ""
            links.append(Link(url, text, nofollow=rel_has_nofollow(element.get("rel"))))
        return links

    def _references(self, root: Any) -> Iterator[tuple[Any, str]]:
        inner = self.link_extractor
        tags, attributes = _names(inner.scan_tag), _names(inner.scan_attr)
        if not tags or not attributes:
            yield from ((element, href) for element, _, href in inner._iter_links(root))
            return
        for element in root.iter(*tags, *(f"{{{lxmlhtml.XHTML_NAMESPACE}}}{tag}" for tag in tags)):
            for name, href in element.items():
                if name in attributes:
                    yield element, href

    def _fast_allowed(self, link: Link) -> bool:
        # The answer is not cached, since some spiders change their extractor's filters as they go.
        url = link.url
        if url.partition("://")[0] not in _SCHEMES:
            return False
        if self.allow_res and not any(pattern.search(url) for pattern in self.allow_res):
            return False
        if self.deny_res and any(pattern.search(url) for pattern in self.deny_res):
            return False
        parts = _cached_parse(url.partition("#")[0]) if len(url) <= MAX_CACHED_LENGTH else urlparse(url)
        if self.allow_domains and not url_is_from_any_domain(parts, self.allow_domains):
            return False
        if self.deny_domains and url_is_from_any_domain(parts, self.deny_domains):
            return False
        if parts.path.lower().endswith(tuple(self.deny_extensions)):
            return False
        return not self.restrict_text or any(pattern.search(link.text) for pattern in self.restrict_text)

    if recognises("links"):
        _extract_links, _link_allowed = _fast_links, _fast_allowed


def _names(scan: Callable[[str], bool]) -> set[str]:
    """Return the names that one of Scrapy's tests for tags or attributes accepts; none if they cannot be listed."""
    if not isinstance(scan, partial) or scan.func is not lxmlhtml._name_matches:
        return set()
    allowed, denied = scan.args
    return set(allowed - denied) if all(name.replace("-", "").isalnum() for name in allowed) else set()


def _text(element: Any) -> str:
    return str(etree.tostring(element, method="text", encoding="unicode", with_tail=False))


def _join(href: str, base: str, page: str, encoding: str) -> str | None:
    """Turn an attribute into a URL, by the same steps as Scrapy."""
    try:
        return urljoin(page, safe_url_string(urljoin(base, href), encoding=encoding))
    except ValueError:
        return None


_cached_join = lru_cache(CACHED_URLS)(_join)
_cached_parse = lru_cache(CACHED_URLS)(urlparse)


def _resolver(base: str, page: str, encoding: str) -> Callable[[str], str | None]:
    """Return a function from href to URL, which shares its work among fragments, and among the pages of a site."""
    of_base, of_page = _FOLDER(base), _FOLDER(page)
    if not of_base or not of_page or max(len(base), len(page)) > MAX_CACHED_LENGTH:
        return lambda href: _join(href, base, page, encoding)
    roots, folders, whole = (of_base[1], of_page[1]), (of_base[0], of_page[0]), (base, page)

    def resolve(href: str) -> str | None:
        if len(href) > MAX_CACHED_LENGTH:
            return _join(href, base, page, encoding)
        target, _, fragment = href.partition("#")
        # The rest may keep the base's file name or query, as "", "?a" and "http:?a" do.
        context = whole
        if _FROM_ROOT(target):
            context = roots
        elif _FROM_FOLDER(target):
            context = folders
        if fragment and _PLAIN_FRAGMENT(fragment):
            url = _cached_join(f"{target}#x", *context, encoding)
            if url is not None and url.endswith("#x"):  # not so in UTF-16
                return url[:-1] + fragment
        return _cached_join(href, *context, encoding)

    return resolve
