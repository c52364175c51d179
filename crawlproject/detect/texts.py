"""Tells whether two addresses show one and the same page, although it echoes the address or holds a token."""

import html
import re
from functools import cached_property
from urllib.parse import quote, unquote

from xxhash import xxh3_64_intdigest

from crawlproject.formats import urls
from crawlproject.formats.document import Document
from crawlproject.formats.printing import printable

MAX_GAP = 20
"""The most words in which one answer may differ from address to address, as by a title or a breadcrumb."""
FEW_WORDS = 4

# Thai, Lao, Burmese, Khmer, kana and Han have no spaces between words, so each pair of characters counts as one.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[^\\W{_UNSPACED}]+")
_PAIR = re.compile(f"(?=([{_UNSPACED}]{{2}}))")
_DIGIT = re.compile(r"\d")
# Times, long numbers, and ids such as a request's. The bounds keep the search linear.
_NOISE = re.compile(r"\d\d?:\d\d(?::\d\d)?|(?<![\w+=-])(?=[A-Za-z_+=-]{0,40}\d)[\w+=-]{12,}|\d{5,}", re.ASCII)


def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text.lower()) + _PAIR.findall(text))


class Text:
    """What a 2xx response shows. Each view of it is made on first use."""

    def __init__(self, document: Document, *, noindex: bool = False) -> None:
        self.document = document
        self._noindex = noindex

    @cached_property
    def _shown(self) -> str:
        document = self.document
        return document.text() if document.is_html else document.body.decode(errors="replace")

    @cached_property
    def title(self) -> str:
        return self._masked(self.document.page.title) if self.document.is_html else ""

    def excerpt(self) -> str:
        return printable(self._shown[:100])

    def _masked(self, text: str, other_url: str = "") -> str:
        """Return text without its own address and another, in the usual spellings, and without times and tokens."""
        text = text.replace("</", "<")  # or the path "/p" would match an end tag
        targets = {url[len(urls.origin(url)) :] for url in (self.document.url, other_url) if url} - {"", "/"}
        for target in sorted(targets, key=lambda one: (-len(one), one)):  # each then reads as the home page's
            for spelling in (target, html.escape(target), unquote(target), quote(target), quote(target, safe="")):
                text = text.replace(spelling, "/")
        return _NOISE.sub("", text.replace("%2F", "/"))

    def _markup(self, other: "Text") -> str:
        """Return the whole body, without either page's address, which a menu on both may hold."""
        return self._masked(self.document.body.decode(errors="replace"), other.document.url)

    @cached_property
    def all_words(self) -> frozenset[str]:
        return _words(self._masked(self._shown))

    @cached_property
    def words(self) -> frozenset[str]:
        """Its words, without those that a site can make from the address."""
        return self.all_words - _words(unquote(self.document.url).replace("_", " "))

    @cached_property
    def plain_words(self) -> frozenset[str]:
        """The same without numbers, and without the words of its title."""
        return frozenset(word for word in self.words - _words(self.title) if not _DIGIT.search(word))

    @cached_property
    def key(self) -> int:
        """A hash of :attr:`words`, which is the same for a site's "not found" page at any address."""
        return xxh3_64_intdigest(" ".join(sorted(self.words)).encode(errors="replace")) >> 12  # exact in any JSON

    @cached_property
    def is_gate(self) -> bool:
        """Whether it looks like a page that stands before the content: a login, a CAPTCHA or a refusal."""
        body = self.document.body.lower()
        is_lone_form = b"<form" in body and b"<a " not in body
        return self._noindex or is_lone_form or b'type="password"' in body or b"captcha" in body

    @property
    def is_shell(self) -> bool:
        """Whether it is a script application's empty frame, which is the same at every address by design."""
        return self.document.is_shell and not self.is_gate

    def is_same(self, other: "Text") -> bool:
        """Return whether this is the same page as another, with nothing known of what either showed before."""
        one, two = self.document, other.document
        size_gap = abs(len(one.body) - len(two.body))
        if size_gap > len(one.body) // 10 + 4 * abs(len(one.url) - len(two.url)) + 40:
            return False  # nearly every page leaves here, or at the next test
        if not self._noindex and not self._has_nearly_same_markup(other):
            return False
        if self.is_gate and other.is_gate:
            return self.resembles(other)
        # Pages that differ only in a picture or a link are different pages.
        return self._markup(other) == other._markup(self) and not self.is_shell

    def _has_nearly_same_markup(self, other: "Text") -> bool:
        one, two = self.document.body, other.document.body
        tag_gap = abs(one.count(b"<") - two.count(b"<"))
        if tag_gap > 2 * MAX_GAP or (tag_gap > FEW_WORDS and not (self.is_gate and other.is_gate)):
            return False  # Counting is much cheaper than comparing.
        return len(set(one.split(b"<")) ^ set(two.split(b"<"))) <= 2 * MAX_GAP

    def resembles(self, other: "Text") -> bool:
        """Return whether two pages differ in too few words to tell that they are different pages."""
        return len(self.plain_words ^ other.plain_words) < FEW_WORDS


def have_merged(old_one: Text, new_one: Text, old_two: Text, new_two: Text) -> bool:
    """Return whether two pages used to differ, and now give one answer. After a redesign they still differ."""
    if new_one.all_words == new_two.all_words:
        return old_one.all_words != old_two.all_words
    if new_one.words == new_two.words:
        return old_one.words != old_two.words
    before = len(old_one.plain_words ^ old_two.plain_words)
    return before >= FEW_WORDS and len(new_one.plain_words ^ new_two.plain_words) <= min(MAX_GAP, before / 4)


def is_intact(old: Text, new: Text) -> bool:
    """Return whether a page still has all its words."""
    return bool(old.all_words) and old.all_words <= new.all_words


def is_small_edit(old: Text, new: Text) -> bool:
    """Return whether a page has exchanged only a few words. In a large template, those may have been all its own."""
    lost, gained = len(old.all_words - new.all_words), len(new.all_words - old.all_words)
    return lost <= FEW_WORDS and gained <= FEW_WORDS and 2 * lost < len(old.all_words)
