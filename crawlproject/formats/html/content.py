"""Lists what a response shows, for finding duplicates: its blocks of text, its pictures and its scripts.

Signatures of this content are stored. After changing it, raise ``strategies.duplicates.signatures.READER``.
"""

from turbohtml import Element, Text
from xxhash import xxh3_128_hexdigest

from crawlproject.formats import urls
from crawlproject.formats.html import blocks
from crawlproject.formats.html.tree import Tree
from strategies.duplicates.signatures import Content


def of_file(body: bytes) -> Content:
    """Return anything but HTML as one block, which is the same only if every byte is."""
    block = [xxh3_128_hexdigest(body).encode()]
    return Content(blocks=block, pictures=[f"data:{block[0].decode()}"])


def of_page(tree: Tree, title: str) -> Content:
    """Return what an HTML page shows."""
    simple, _, links = tree.simple
    pictures = list(simple.iter_elements(blocks.PICTURES))
    alts = [picture.attr("alt") or "" for picture in pictures]
    captions = blocks.encode(alt.strip() or _text_after(picture) for alt, picture in zip(alts, pictures, strict=True))

    sources = list(map(blocks.source, pictures))
    for element in tree.root.select('[style*="url("]'):
        sources += blocks.backgrounds(element.attr("style") or "")
    for style in tree.root.select("style"):
        sources += blocks.backgrounds(blocks.own_text(style))
    scripts = (blocks.own_text(script).strip() or script.attr("src") for script in tree.root.select("script"))

    switches = set(blocks.split(blocks.encode(links[link] for link in _switches(list(links), tree.url))))
    text = blocks.encode([*simple.stripped_strings, *alts])
    pieces = text.split(blocks.MARK.encode())
    return Content(
        blocks=blocks.split(b"".join(pieces).replace(b"  ", b" ")),
        prose=blocks.split(blocks.BREAK.join(pieces[::2])),
        anchors=[anchor for anchor in map(bytes.strip, pieces[1::2]) if anchor and anchor not in switches],
        pictures=[_picture_address(tree, source) for source in dict.fromkeys(sources) if source],
        captions=len(set(blocks.split(captions))),
        scripts=[script.encode() for script in scripts if script],
        title=title.encode(),
        canonical=_canonical(tree),
    )


def _text_after(picture: Element) -> str:
    """Return the first text between a picture and the next one, which may be its caption."""
    for node in picture.following if len(picture) == 0 else ():
        if isinstance(node, Text) and not node.data.isspace():
            return node.data
        if isinstance(node, Element) and node.tag in blocks.PICTURES:
            break
    return ""


def _switches(links: list[Element], url: str) -> list[Element]:
    """Return the links, such as "Hide comments", that lead to this page with other parameters."""
    base = url.partition("?")[0]
    hrefs = [link.attr("href") or "" for link in links]
    if "?" not in url and not any("?" in href and base.endswith(href.partition("?")[0]) for href in hrefs):
        return []
    return [link for link, href in zip(links, hrefs, strict=True) if href and base.endswith(href.partition("?")[0])]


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
    for link in reversed(tree.simple.links):
        if link.tag == "link" and "canonical" in (link.attr("rel") or "").lower() and (href := link.attr("href")):
            return tree.address(href)
    return None
