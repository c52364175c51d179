"""Turns a response into lines, to compare with those of another version and to print in a diff.

Fingerprints of these lines are stored. After changing them, raise ``strategies.revisit.changes.READER``.
"""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import turbohtml
from turbohtml import Element, Text
from w3lib.encoding import read_bom
from xxhash import xxh3_128_hexdigest

from crawlproject.formats import urls
from crawlproject.formats.html import blocks, links
from crawlproject.formats.html.tree import Tree, decode
from strategies.duplicates.signatures import SHELL_TEXT
from strategies.revisit.noise import LINK

_INLINE_REFERRING = (*blocks.PICTURES, "a", "area", "meta")
_REFERRING = ", ".join([*_INLINE_REFERRING, '[style*="url("]'])
_TEXT_TYPE = re.compile(r"\s*+(?:text/|[^;]*?(?:json|xml|javascript|ecmascript|yaml))", re.IGNORECASE)
_BINARY = re.compile(rb"[\x00-\x08\x0e-\x1a]")
_CACHE_BUSTER = re.compile(r"\?(?:(?:v|ver|version|t|ts|_|cb)=[\w.-]*+|\d++)$")
_AFTER_TAG = re.compile(r">\s*+(?=<[^/])")


def of_page(tree: Tree, ignore: Sequence[str], scripts: bool) -> list[bytes]:
    """Return one UTF-8 line for each block of text, followed by one for each of its links and pictures.

    ``ignore`` holds CSS selectors of parts to leave out. Without ``scripts``, only JSON-LD counts, and the scripts of a
    page that has hardly anything else.
    """
    root = tree.copy_without(ignore)
    codes = [(script.attr("type") or "", _code(tree, script)) for script in root.iter_elements("script")]
    # Each link's and picture's line is put into the text between marks, and so stays with its block.
    for element in root.select(_REFERRING):
        if notes := "".join(f"{blocks.MARK}{line}{blocks.MARK}" for line in _describe(tree, element)):
            if element.tag in _INLINE_REFERRING:
                element.insert_before(Text(notes))
            else:
                element.insert(0, Text(notes))
    blocks.simplify(root)
    blocks.join_text(root.strip_tags("a, area, meta, img, source, embed, frame"))

    lines, size = [], 0
    for block in root.stripped_strings:
        parts = block.split(blocks.MARK)
        words = "".join(parts[::2])
        lines += [words, *parts[1::2]]
        size += len(" ".join(words.split())) if size < SHELL_TEXT else 0
    result = blocks.split(blocks.encode(lines))

    counts_all = scripts or (size < SHELL_TEXT and not _has_prose(root))
    for media_type, code in codes:
        if counts_all or "ld+json" in media_type.lower():
            result += [b"script: " + line.lstrip() for line in _split(code)]
    return result


def of_file(body: bytes, content_type: str) -> list[bytes]:
    """Return the lines of a text file, or one line with the size and digest of any other."""
    is_text = "/" not in content_type or _TEXT_TYPE.match(content_type)
    if not is_text or (_BINARY.search(body, 0, 1024) and not read_bom(body)[0]):
        return [f"file: {len(body):,} bytes, digest {xxh3_128_hexdigest(body)}".encode()]
    return _split(decode(body, content_type)[0])


def _split(text: str) -> list[bytes]:
    """Split text into lines. JSON and XML are often one long line, so they get one for each value."""
    start = text.lstrip()[:1]
    if start == "<":
        text = _AFTER_TAG.sub(">\n", text)
    elif start in ("{", "["):
        with suppress(ValueError, RecursionError):
            # Keys are sorted, since many servers write them in any order.
            text = json.dumps(json.loads(text, parse_float=_number), indent=0, ensure_ascii=False, sort_keys=True)
    return list(filter(None, map(bytes.rstrip, text.encode(errors="replace").splitlines())))


def _number(written: str) -> float | str:
    """Read a JSON number, or keep its text where rounding could hide a change."""
    return float(written) if len(written) < 16 and "e" not in written.lower() else written


def _describe(tree: Tree, element: Element) -> Iterator[str]:
    """Yield the lines that say where an element leads, and which pictures it shows."""
    if element.tag in blocks.PICTURES:
        source, alt = blocks.source(element), (element.attr("alt") or "").strip()
        if source or alt:
            yield f"picture: {source and _address(tree, source)} {alt}"
    elif element.tag in ("a", "area", "meta"):
        href = links.refresh_href(element) if element.tag == "meta" else (element.attr("href") or "").strip(" \t\n")
        if href and href[0] != "#":
            yield LINK.decode() + _address(tree, href)
    for href in blocks.backgrounds(element.attr("style") or ""):
        yield f"picture: {_address(tree, href)}"


def _address(tree: Tree, href: str) -> str:
    if href.startswith("data:"):
        return f"data:{xxh3_128_hexdigest(href.encode())}"
    return tree.address(href) or urls.redact(href)


def _code(tree: Tree, script: Element) -> str:
    """Return a script's text, or else its address without a parameter that only defeats caches."""
    code, source = blocks.own_text(script).strip(), script.attr("src")
    if code or not source:
        return code
    return _CACHE_BUSTER.sub("", _address(tree, source))


def _has_prose(root: turbohtml.Document) -> bool:
    """Return whether a short page has a heading or a paragraph of its own, unlike one that scripts will fill."""
    for element in root.remove("noscript").iter_elements(("p", "h1", "h2", "h3", "h4", "h5", "h6", "li", "tr")):
        text = next(element.stripped_strings, "")
        if text and not text.lower().startswith("loading"):
            return True
    return False
