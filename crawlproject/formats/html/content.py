"""Lists what a response shows, for finding duplicates: its blocks of text, its pictures and its scripts.

Signatures of this content are stored. After changing it, raise ``strategies.duplicates.signatures.READER``.
"""

import re

from turbohtml import Element
from xxhash import xxh3_128_hexdigest

from crawlproject.formats import urls
from crawlproject.formats.html import elements, text
from crawlproject.formats.html.tree import Tree
from strategies.duplicates.signatures import Content

_OPEN, _CLOSE, _PICTURE = b"\xfc", b"\xfd", b"\xfe"
_RENDERER = text.Renderer({"a": (_OPEN, _CLOSE), **dict.fromkeys(elements.PICTURES, (_PICTURE, text.BREAK))})
# A link that holds only text. One with a picture, a heading or a whole card counts as a block of prose.
_PLAIN_LINK = re.compile(b"%b([^%b\n]*+)%b" % (_OPEN, _OPEN + _CLOSE, _CLOSE))
_CANDIDATES, _EXCERPT_PARAGRAPHS = 8, 2
_LINKS_AS_BLOCKS = bytes.maketrans(_OPEN + _CLOSE, b"\n\n")


def of_file(body: bytes) -> Content:
    """Return anything but HTML as one block, which is the same only if every byte is."""
    block = [xxh3_128_hexdigest(body).encode()]
    return Content(blocks=block, pictures=[f"data:{block[0].decode()}"], is_file=True)


def of_page(tree: Tree, title: str) -> Content:
    """Return what an HTML page shows."""
    pictures = list(tree.root.iter_elements(elements.PICTURES))
    alts = [elements.clean(picture.attr("alt") or "").encode() for picture in pictures]
    first, *afters = _RENDERER.lines(tree.root).split(_PICTURE)
    # The first text between a picture and the next one may be its caption.
    captions = {alt or _first_line(after) for alt, after in zip(alts, afters, strict=False)} - {b""}
    pieces = _PLAIN_LINK.split(b"\n".join([first, *afters, *alts]))

    sources = list(map(elements.source, pictures))
    for element in tree.root.select('[style*="url("]'):
        sources += elements.backgrounds(element.attr("style") or "")
    for style in tree.root.select("style"):
        sources += elements.backgrounds(elements.own_text(style))
    scripts = (elements.own_text(script).strip() or script.attr("src") for script in tree.root.select("script"))

    switches = _switches(tree)
    return Content(
        blocks=_blocks(b"".join(pieces).replace(b"  ", b" ")),
        prose=_blocks(b"\n".join(pieces[::2])),
        anchors=[anchor for anchor in map(bytes.strip, pieces[1::2]) if anchor and anchor not in switches],
        pictures=[_picture_address(tree, source) for source in dict.fromkeys(sources) if source],
        captions=len(captions),
        scripts=[script.encode() for script in scripts if script],
        title=title.encode(),
        canonical=_canonical(tree),
    )


def excerpt(tree: Tree, title: str) -> Content:
    """Return a page's title and the longest paragraphs near its middle, in the blocks that :func:`of_page` gives."""
    paragraphs = tree.root.select("p")
    start = max((len(paragraphs) - _CANDIDATES) // 2, 0)
    longest = sorted(paragraphs[start : start + _CANDIDATES], key=lambda paragraph: -len(paragraph.text))
    marked = _RENDERER.lines_of([*tree.root.select("title")[:1], *longest[:_EXCERPT_PARAGRAPHS]])
    pieces = _PLAIN_LINK.split(marked.replace(_PICTURE, b"\n"))
    return Content(prose=_blocks(b"\n".join(pieces[::2])), title=title.encode(), canonical=_canonical(tree))


def _blocks(marked: bytes) -> list[bytes]:
    return text.split(marked.translate(_LINKS_AS_BLOCKS))


def _first_line(marked: bytes) -> bytes:
    return marked.lstrip(b" \n" + _OPEN + _CLOSE).partition(b"\n")[0].translate(None, _OPEN + _CLOSE).strip()


def _switches(tree: Tree) -> set[bytes]:
    """Return the text of the links, such as "Hide comments", that lead to this page with other parameters."""
    base = tree.url.partition("?")[0]

    def to_itself(css: str) -> list[Element]:
        return [link for link in tree.select(css) if base.endswith((link.attr("href") or "").partition("?")[0])]

    if "?" not in tree.url and not to_itself('a[href*="?"]'):
        return set()
    return {elements.anchor_text(link).encode() for link in to_itself("a[href]") if link.attr("href")}


def _picture_address(tree: Tree, source: str) -> str:
    """Return a picture's address without the page's own origin, so that a mirror has the same pictures."""
    if source.startswith("data:"):
        return f"data:{xxh3_128_hexdigest(source.encode())}"
    if source.startswith("/"):
        return source
    if not source.startswith(("https://", "http://")):
        source = urls.resolve(source, tree.base) or source
    return source.removeprefix(urls.origin(tree.url))


def _canonical(tree: Tree) -> str | None:
    for link in reversed(tree.select("link")):
        if "canonical" in (link.attr("rel") or "").lower() and (href := link.attr("href")):
            return tree.address(href)
    return None
