"""What exports take from responses that are not pages, or only say that they are."""

import random

import pytest

from crawlproject.formats.blocks import join
from crawlproject.formats.document import Document
from crawlproject.formats.extraction import NOT_TEXT, Wanted, extract

README = "# Title\n\n*Text*\n\n```sh\na\n\n# comment\n\n```\n\n\n## End\n"


def extracted(body, content_type, text="main", path="file"):
    return extract(Document(f"https://a.test/{path}", body, content_type), Wanted(text))


@pytest.mark.parametrize("content_type", ["text/html", "text/plain; charset=utf-8"])
@pytest.mark.parametrize("body", [b"\x89PNG\r\n\x1a\n", random.Random(1).randbytes(3_000), bytes(99)], ids=len)
def test_binary_data_is_not_text(body, content_type):
    found = extracted(body, content_type)
    assert (found.blocks, found.detail) == (None, NOT_TEXT)


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("<p>some words".encode("utf-16"), "text/html"),
        ("some words".encode("utf-16-le"), "text/plain; charset=utf-16le"),
        (b"some\0 words", "text/html"),
        (b"<p>some words" + bytes(500), "text/html"),
    ],
    ids=["marked", "declared", "stray", "padded"],
)
def test_zero_bytes_may_be_in_text(body, content_type):
    assert join(extracted(body, content_type, "all").blocks) == "some words"


def test_plain_text_is_the_file_exactly():
    text = "\n a\r\n\r\n\n\n<b>\n"
    assert join(extracted(text.encode(), "text/plain").blocks) == text


@pytest.mark.parametrize(("content_type", "path"), [("text/markdown", "a"), ("text/plain", "README.md?raw")])
def test_markdown_stays_and_has_headings(content_type, path):
    blocks = extracted(README.encode(), content_type, "markdown", path).blocks
    assert join(blocks) == README
    assert [block.kind.name for block in blocks[:3]] == ["HEADING", "PARAGRAPH", "CODE"]


@pytest.mark.parametrize(
    ("text", "content_type", "expected"),
    [
        ("# a\r\n<b>\r\n\r\n  x   y", "text/plain", "\\# a  \n\\<b>\n\n```\n  x   y\n```"),
        ('{"a": "```"}\n', "application/ld+json", '````json\n{"a": "```"}\n````'),
        ('a;b\n"1|\n2";*\n', "text/csv", "| a | b |\n| --- | --- |\n| 1\\|<br>2 | \\* |"),
        ('a,"b', "text/csv", '```csv\na,"b\n```'),
    ],
)
def test_other_text_as_markdown(text, content_type, expected):
    assert join(extracted(text.encode(), content_type, "markdown").blocks) == expected
