"""Is a page a duplicate, and is it novel?"""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlproject.formats.document import Document
from crawlproject.formats.html.content import of_file
from strategies.duplicates.addresses import Alias, parse
from strategies.duplicates.novelty import Novelty, Sightings
from strategies.duplicates.signatures import Likeness, compare, same_links, sign
from tests.duplicates.sites import html, words

URL = "http://site.test/a/page"


def read(markup, url=URL):
    return Document(url, markup.encode(), "text/html; charset=utf-8").content()


def photos(folder, count=3, caption=str):
    return "".join(f'<img src="/{folder}/{n}.jpg"><p>{caption(n)}</p>' for n in range(count))


@pytest.mark.parametrize(
    ("one", "other", "expected"),
    [
        ("<p>Καλημέρα <b>κόσμε</b></p>", "<DIV class=x>Καλημέρα\n  κόσμε<!-- 12 ms --></DIV>", Likeness.SAME),
        ("<li>一<li>二<li>三", "<li>三<li>一<li>二", Likeness.REORDERED),
        ("<a href=1>one</a> <a href=2>two</a>", "<a href=2>two</a> <a href=1>one</a>", Likeness.REORDERED),
        ("x<a href='?h=1'>Hide</a>", "x<a href='?h=0'>Show</a>", Likeness.SAME),
        (html("T", "نعم"), html("T", "لا"), Likeness.DIFFERENT),
        ("<tr><td>tea<td>1<tr><td>rum<td>9", "<tr><td>tea<td>9<tr><td>rum<td>1", Likeness.DIFFERENT),
        ("<p>cat bites dog", "<p>dog bites cat", Likeness.DIFFERENT),
        ("<img src=1.jpg alt=Shirt>", "<img src=2.jpg alt=Shirt>", Likeness.DIFFERENT),
        ("<img src=x.gif data-src=1.jpg>", "<img src=x.gif data-src=2.jpg>", Likeness.DIFFERENT),
        ("<p style='background:url(1.jpg)'>", "<p style='background:url(2.jpg)'>", Likeness.DIFFERENT),
        ("<video src=1.mp4>", "<video src=2.mp4>", Likeness.DIFFERENT),
        ("<script>show(1)</script>", "<script>show(2)</script>", Likeness.DIFFERENT),
        (photos("small"), photos("large"), Likeness.RESIZED),
        (photos("a", 9, lambda n: "Photo"), photos("b", 9, lambda n: "Photo"), Likeness.DIFFERENT),
        (photos("icons") + "<img src=red.jpg>", photos("icons") + "<img src=blue.jpg>", Likeness.DIFFERENT),
    ],
)
def test_what_makes_two_pages_the_same(one, other, expected):
    assert compare(sign(read(one)), sign(read(other))) == expected


def test_a_relative_picture_depends_on_the_address_and_a_file_on_every_byte():
    assert not compare(*(sign(read("<img src=photo.jpg>", f"http://site.test/{n}/")) for n in (1, 2)))
    assert compare(sign(of_file(b"%PDF 1")), sign(of_file(b"%PDF 1")))
    assert not compare(sign(of_file(b"%PDF 1")), sign(of_file(b"%PDF 2")))


def test_links_may_differ_only_by_what_the_addresses_hand_on():
    one, other = parse(f"{URL}?s=1"), parse(f"{URL}?s=2")

    def same(link, other_link):
        return same_links(one, [f"http://site.test{link}"], other, [f"http://site.test{other_link}"], resized=False)

    assert same("/next?s=1", "/next?s=2")
    assert same("/login?then=%2Fa%2Fpage%3Fs%3D1", "/login?then=%2Fa%2Fpage%3Fs%3D2")
    assert not same("/file?id=1", "/file?id=2")
    assert not same("/one", "/two")


@pytest.mark.parametrize(
    ("template", "novel"),
    [
        ("<p>Sorry, {path} was not found", False),
        ("<p>Made at 10:{n}:07 on 2031-03-{n}, in 0.0{n} s", False),
        ("<script>token = 'a{n}f09c77d1e{n}'</script>", False),
        ("<h1>{word} 20{n}</h1>", False),
        ("<img src='/count.gif?{n}'>", False),
        ("<p>{word}", True),
        ("<p>Price: 7{n}", True),
        ("<img src='/photos{path}.jpg'>", True),
        ("<script>show('{word}')</script>", True),
    ],
)
def test_what_is_new(template, novel):
    sightings = Sightings(1 << 12)

    def is_novel(n, domain="site.test"):
        url = f"http://{domain}/x/{n}/{words(n, 'path', count=1)}"
        markup = template.format(n=n, path=parse(url).path, word=words(n, count=1))
        return Novelty(sightings, domain, n, parse(url)).in_content(read(html("T", markup), url), [])

    assert is_novel(11)
    assert [is_novel(n) for n in range(12, 20)] == [novel] * 8
    assert is_novel(11, "other.test")


def test_a_full_table_forgets_the_oldest_and_a_restored_one_remembers():
    hashes = np.random.default_rng(0).integers(0, 2**64, 5000, np.uint64)
    sightings = Sightings(1024)
    for page, part in enumerate(np.split(hashes, 500)):
        assert sightings.see(part, page).new.all()
    assert sightings.see(hashes[-50:], 500).new.sum() <= 2
    assert sightings.see(hashes[:50], 501).new.all()
    restored = Sightings()
    restored.restore(hashes)
    assert not restored.see(hashes, 0).new.any()


@pytest.mark.parametrize(
    ("one", "other", "third", "expected"),
    [
        ("/a/", "/a/index.html", "/b/c/index.html", "/b/c/"),
        ("/a", "/a/", "/b/", "/b"),
        ("/print/x/1", "/x/1", "/print/y", "/y"),
        ("/a.php", "/a.html", "/b.php", "/b.html"),
    ],
)
def test_an_alias_carries_over_to_other_pages(one, other, third, expected):
    site = "http://site.test"
    assert site + expected in Alias.between(parse(site + one), parse(site + other)).others(site + third)


def test_two_names_are_no_alias():
    assert Alias.between(parse("http://site.test/p1"), parse("http://site.test/p12")) is None
    assert Alias.between(parse("http://site.test/a/x"), parse("http://site.test/a/y")) is None


PIECES = [b"<", b">", b"<a ", b"</a>", b"href=", b"?", b'"', b"<img ", b"src=", b"<script", b"<!--", b"url(", b"\0\xff"]
PIECES += [b"<link canonical ", b"data:", b"//[", b"<title>", b"&#1;", b"9" * 30, "²٣".encode(), b" "]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map(b"".join))
def test_any_bytes_will_do(body):
    content = Document(f"{URL}?a=1", body, "text/html").content()
    assert compare(sign(content), sign(Document(f"{URL}?a=1", body, "text/html").content())) == Likeness.SAME
    Novelty(Sightings(16), "site.test", 0, parse(URL)).in_content(content, [])
