"""What one version of a response shows, as lines to compare with another's."""

from collections.abc import Sequence

from cssselect import HTMLTranslator, SelectorError

from crawlproject.formats import content, html


def check_selector(css: str) -> None:
    try:
        HTMLTranslator().css_to_xpath(css)
    except SelectorError as error:
        raise ValueError(f"{css!r} is not a CSS selector: {error}") from None


def lines(body: bytes, url: str, content_type: str, ignore: Sequence[str] = (), *, scripts: bool = False) -> list[bytes]:
    if not html.is_html(content_type, body):
        return list(content.of_file(body).blocks)
    shown = content.of_page(body, url, content_type)
    links = html.parse(body, url, content_type).links
    return [*shown.blocks, *map(str.encode, [*shown.pictures, *links]), *(shown.scripts if scripts else ())]
