"""What PDF and Office files give to exports and search."""

import random

import pytest

from crawlproject import open_crawl
from crawlproject.formats import blocks, documents
from crawlproject.formats.document import Document
from crawlproject.formats.documents import converter
from crawlproject.formats.extraction import NOT_TEXT, Wanted, extract
from tests.documents.files import SCAN, docx, paragraph, pdf, pptx, table, text, xlsx, zipped
from tests.support import Reply

HELLO = pdf(text("Hello"))
COMPOUND = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(504)


def read(body, content_type="application/octet-stream", **wanted):
    return extract(Document("http://a.test/file", body, content_type), Wanted(**wanted))


def markdown(body):
    return [block.text for block in read(body, text="markdown").blocks]


def test_a_pdf_gives_paragraphs_lists_and_headings_by_size():
    body = text(
        "The crawler is a well-known tool for the docu-",
        "mentation of sites, and its authors are well-",
        "known too. It has run in all of the years 2019-",
        "2024 without a stop.",
        "Its next paragraph is not set off by any space.",
        "",
        "\x95 first item",
        "\x95 second item",
        "",
        "Main Street 1",
        "Springfield",
    )
    file = pdf(f"{text('Annual report', top=760, size=20)} {text('Tools', top=725, size=14)} {body}")
    assert markdown(file)[:2] == ["# Annual report", "## Tools"]
    assert markdown(file)[4] == "- first item\n- second item"
    found = read(file)
    assert found.title == "Annual report"
    assert [found.blocks[n].text for n in (2, 3, 5)] == [
        "The crawler is a well-known tool for the documentation of sites, and its authors are well-known too. "
        "It has run in all of the years 2019-2024 without a stop.",
        "Its next paragraph is not set off by any space.",
        "Main Street 1\nSpringfield",
    ]


def test_the_outline_gives_headings_and_a_paragraph_goes_on_past_page_numbers_and_headers():
    contents = [
        text("1 Aims", "We aim high."),
        text("2 Means", "This sentence is long, and so it must"),
        text("go on overleaf.", "3 Ends", "Total 17"),
    ]
    pages = [f"{text('ACME', top=770)} {body} {text(str(n), top=30)}" for n, body in enumerate(contents, 5)]
    assert markdown(pdf(*pages, outline=[("Aims", 0), ("Means", 1), ("3 Ends", 2)])) == [
        "ACME",
        "# 1 Aims",
        "We aim high.",
        "# 2 Means",
        "This sentence is long, and so it must go on overleaf.",
        "# 3 Ends",
        "Total 17",
    ]


def test_figures_at_the_foot_of_pages_are_no_page_numbers():
    totals = ["Total 12", "Total 12", "Total 90", "Total 7"]
    pages = (f"{text(f'Invoice {name}.')} {text(total, top=30)}" for name, total in zip("ABCD", totals, strict=True))
    assert markdown(pdf(*pages))[1::2] == totals


def test_metadata():
    info = "/Title (Tea) /Author (Ann) /Subject (On tea) /CreationDate (D:20240229101500+01'00') /ModDate (D:20241341)"
    properties = (
        "<dc:title>Tea</dc:title><dc:creator>Ann</dc:creator><dc:description>On tea</dc:description>"
        "<dc:language>en-GB</dc:language><dcterms:created>2024-02-29T10:15:00+01:00</dcterms:created>"
    )
    facts = {"language": "en-GB", "description": "On tea", "author": "Ann", "published": "2024-02-29T10:15:00+01:00"}
    for file in (pdf(text("Hello"), info=info), docx(paragraph("Hello"), properties=properties)):
        found = read(file, text="none", metadata=True)
        assert (found.title, found.blocks) == ("Tea", None)
        assert list(found.metadata) == list(read(b"<p>Hello", "text/html", metadata=True).metadata)
        assert found.metadata.items() >= (facts | {"modified": None, "canonical": None}).items()
    assert read(pdf(text("Hello"), info="/Title (Microsoft Word - tea.doc)")).title == ""


def test_word_and_powerpoint():
    file = docx(paragraph("Prices", heading=1), paragraph("Sp", "lit &lt;b&gt;"), table(["Tea", "Cake"], ["3", "4"]))
    assert (read(file).title, read(file).blocks[1].text) == ("Prices", "Split <b>")
    assert markdown(file)[0] == "# Prices"
    assert markdown(file)[2].endswith("| Tea | Cake |\n| 3 | 4 |")
    heading, body, notes = markdown(pptx("Plan", "Grow", "Smile"))
    assert (heading, body.lstrip("- "), notes) == ("## Plan", "Grow", "> Notes:\n>\n> Smile")


def test_a_sheet_is_a_table_without_its_empty_rows_and_columns():
    file = xlsx("Stock", {1: {"A": "a|b", "B": "*c* \\ &lt;br&gt;"}, 1_048_576: {"XFD": "far"}})
    assert markdown(file)[0] == "## Stock"
    assert markdown(file)[1].endswith("| --- | --- | --- |\n|  |  | far |")
    assert all(cell in read(file).blocks[1].text for cell in ("a|b", "*c* \\ <br>"))


def test_a_long_sheet_is_read_to_its_end():
    found = read(xlsx("Long", {row: {"A": row, "B": "x"} for row in range(1, 10_101)}))
    assert (found.detail, blocks.join(found.blocks).split()[-3:].count("10100")) == ("", 1)


@pytest.mark.parametrize(
    ("body", "content_type", "words", "detail"),
    [
        (HELLO, "text/html", "Hello", ""),
        (HELLO, "", "Hello", ""),
        (b"<b>Warning</b>: line 3\n" + HELLO, "text/html", "Hello", ""),
        (b"<!doctype html><p>Sign in", "application/pdf", "Sign in", ""),
        (b"<html><p>Sign in", "application/octet-stream", "Sign in", ""),
        (b"Files start with %PDF-1.4", "text/plain", "Files start with %PDF-1.4", ""),
        (b"a,b", "application/vnd.ms-excel", "a,b", ""),
        (pdf(text("Hello"), password=""), "", "Hello", ""),
        (pdf(text("Hello"), password="secret"), "", None, "encrypted"),
        (COMPOUND + "EncryptedPackage\0".encode("utf-16-le"), "", None, "encrypted"),
        (pdf(SCAN, SCAN, ""), "", None, "scanned"),
        (pdf(f"{SCAN} {text('Scanner 2000')}"), "", "Scanner 2000", "scanned"),
        (pdf(text("Hello"), SCAN, ""), "", "Hello", "scanned: 1 of 3 pages"),
        (pdf(text("Hello"), "q 50 0 0 50 0 0 cm /Im Do Q"), "", "Hello", ""),
        (docx(parts={"word/media/1.png": "x"}), "", None, "scanned"),
        (pdf(""), "", "", ""),
        (HELLO[:200], "", None, "damaged: it was cut short"),
        (HELLO[:-7], "", "Hello", "damaged: it was cut short"),
        (docx(paragraph("Hello"))[:-30], "", None, "damaged: its ZIP directory"),
        (COMPOUND + "WordDocument\0".encode("utf-16-le"), "", None, "damaged: "),
        (b"", "application/pdf", None, "damaged: it is not the file"),
        (zipped({"a.txt": "word/"}), "application/zip", None, NOT_TEXT),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_file_is_known_by_its_content_and_says_what_is_wrong(body, content_type, words, detail):
    found = read(body, content_type)
    assert (None if found.blocks is None else blocks.join(found.blocks)) == words
    assert found.detail.startswith(detail) if detail.startswith("damaged") else found.detail == detail


def test_a_zip_bomb_is_not_unpacked():
    file = bytearray(docx(paragraph("Hello")))
    entry = file.rindex(b"PK\x01\x02")
    file[entry + 24 : entry + 28] = (3 << 30).to_bytes(4, "little")
    assert read(bytes(file)).detail == "too large: it unpacks to more than 1,024 MiB"


def test_corrupted_files_give_text_or_a_reason():
    rng = random.Random(1)
    for file in (HELLO, docx(paragraph("Hello")), xlsx("S", {1: {"A": "Hello"}})) * 30:
        changed = bytearray(file)
        changed[rng.randrange(8, len(file))] = rng.randrange(256)
        found = read(bytes(changed), "application/pdf", text="markdown", metadata=True)
        assert found.blocks is not None or found.detail.startswith(
            ("damaged", "encrypted", "too large", "not converted")
        )
    assert markdown(HELLO) == ["Hello"]


def test_without_the_extra_the_detail_says_what_to_install(monkeypatch):
    monkeypatch.setattr(converter, "find_spec", lambda name: None)
    monkeypatch.setattr(converter, "_converters", {})
    found = read(HELLO)
    assert (found.blocks, found.detail) == (None, converter.NEEDS_EXTRA)


def test_search_and_chunks_get_the_text_once_the_converter_starts_again(serve, crawl, monkeypatch):
    def refuse(*args):
        raise OSError("Cannot allocate memory")

    server = serve({"/": Reply(headers={"Content-Type": "application/pdf"}, body=HELLO)})
    assert crawl(server.url()).status == 0
    with open_crawl(crawl.folder) as results:
        with monkeypatch.context() as patch:
            patch.setattr(converter, "_converters", {})
            patch.setattr(converter.processes, "start_helper", refuse)
            assert (results.search("hello"), list(results.chunks(100))) == ([], [])
        assert [hit.snippet for hit in results.search("hello")] == ["Hello"]
        assert [chunk.text for chunk in results.chunks(100, since=results.mark)] == ["Hello"]


@pytest.mark.parametrize(
    ("url", "disposition", "is_document"),
    [
        ("http://a.test/a.DOCX?v=1", "", True),
        ("http://a.test/get", 'attachment; filename="a.xlsx"', True),
        ("http://a.test/a.pdf", "attachment; filename=a.pdf.zip", False),
        ("http://a.doc/a.docs", "", False),
    ],
)
def test_names(url, disposition, is_document):
    assert documents.has_document_name(url, disposition) == is_document
