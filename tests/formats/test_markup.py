"""Markup faults and their positions. benchmarks/markup.py holds the same snippets against the W3C's validator."""

import random

import pytest

from crawlproject.formats import markup
from crawlproject.formats.markup import check, parser, tokens

HTML = "text/html; charset=utf-8"
XHTML = "application/xhtml+xml"
HEAD = '<!DOCTYPE html>\n<html lang="en"><meta charset="utf-8"><title>A & <b></title><body>\n'

VALID = [
    "<p>a<p>b<ul><li>c<li><p>d</ul><dl><dt>e<dd>f</dl>",
    "<table><caption>a<colgroup><col><thead><tr><th>b<tbody><tr><td><p>c<tr><td>d</table>",
    "<table>\n<tr>\n<td><table><tr><td>a</td></tr></table></td>\n</tr>\n</table>",
    '<select><optgroup label="a"><option>b<option>c<optgroup label="d"><option>e</select>',
    "<select><button><selectedcontent></selectedcontent></button><option><span>a</span></option></select>",
    "<ruby>漢<rp>(<rt>kan<rp>)</ruby>",
    '<svg viewBox="0 0 1 1"><title>a</title><path d="M0 0"/><style><![CDATA[ a > b {} ]]></style></svg>',
    '<svg><script href="a.js"/><foreignObject width="1" height="1"><p>a<br></p></foreignObject></svg>',
    "<math><mi>x</mi><mspace/><mtext><b>a</b></mtext></math>",
    '<template><tr><td id="t">a</template><template><p id="t"></template><i id="t"></i>',
    '<script>if (a<b && c) d("</div><img>")</script>',
    "<script><!-- <script> </script> --></script>",
    "<textarea>\n<b> &lt; </div></textarea><pre>\na</pre>",
    '<noscript><img src="a.png" alt=""></noscript><iframe src="a.html"></iframe>',
    '<a href="?a=1&b=2&copy=3" title="a > b">AT&T & co &amp; &#x1F600; &#169;</a>',
    "<input disabled value=a/b><br/><hr /><SPAN Class='a'>b</span >",
    '<!-- a -- b <img> --><!----><i id="u"></i><i id="U" data-id="u" title=" id=u"></i>',
    '<figure><img src="a.png"><figcaption>a</figcaption></figure><img src="a.png" aria-label="a">',
    "<my-card><search><p>a</search><details><summary>b</summary><p>c</details></my-card>",
    '<p dir="rtl">مَرْحَبًا 😀 \ufffd</p><h1><a href="a"><b>a</b></a></h1>',
]
# § marks where the fault is.
FAULTY = [
    ("<div>§<span>a</div>", "unclosed-element"),
    ("§<div><p>a", "unclosed-element"),
    ("§<div>a\n</body></html>\n", "unclosed-element"),
    ("<ul><li>§<span>a<li>b</ul>", "unclosed-element"),
    ("<table><tr><td>§<b>a</td></tr></table>", "unclosed-element"),
    ("§<script>a", "unclosed-element"),
    ("§<table><tr><td>a", "unclosed-element"),
    ("<p>😀 a§</div>", "stray-end-tag"),
    ("a§</br>", "stray-end-tag"),
    ("<h1>a§</h2>", "stray-end-tag"),
    ("<p><div>a</div>§</p>", "closed-paragraph"),
    ("<table>§<div>a</div><tr><td>b</table>", "misplaced-tag"),
    ('<a href="a">a§<a href="b">b</a>', "misplaced-tag"),
    ("<form>§<form></form>", "misplaced-tag"),
    ("§<td>a", "misplaced-tag"),
    ("§<body>", "misplaced-tag"),
    ("</body>§<p>a", "misplaced-tag"),
    ("<table>\n §a<tr><td>b</table>", "misplaced-text"),
    ("</body></html>\n§a", "misplaced-text"),
    ("<div>§<span/></div>", "self-closing"),
    ('<a href="a"§title="b">a</a>', "malformed-tag"),
    ("<a href=a?b§=c>a</a>", "malformed-tag"),
    ("<a href§=>a</a>", "malformed-tag"),
    ('<p class="a"\n§<b>a', "malformed-tag"),
    ('<p>a</p§ class="a">', "malformed-tag"),
    ('<p class="a"\n §CLASS="b">', "duplicate-attribute"),
    ("§<!-- a --!>", "malformed-comment"),
    ("§<! a >", "malformed-comment"),
    ('§<?xml version="1.0"?>', "xml-syntax"),
    ("§<![CDATA[a]]>", "xml-syntax"),
    ("1 §< 2", "unescaped-less-than"),
    ("&amp; AT&T §&nbps;", "bad-reference"),
    ("a §&copy 2027", "bad-reference"),
    ('<p title="&b=1 &#65; §&#0;">', "bad-reference"),
    ("a§\x01", "bad-character"),
    ("a§\0", "bad-character"),
    ("a§\ufdd0<p>b", "bad-character"),
    ('§<a href="a>b</a>', "cut-off"),
    ("§<!-- a", "cut-off"),
    ("§<!DOCTYPE html>", "syntax"),
    ('<p id="a&amp;">§<svg ID=a&#38;></svg>', "duplicate-id"),
    ('§<img src="a.png">', "missing-alt"),
    ('<figure>§<img src="a.png"></figure>', "missing-alt"),
    ('§<input type="image" src="a.png">', "missing-alt"),
    ('<map name="a">§<area href="a"></map>', "missing-alt"),
]


def found(text, content_type=HTML, encoding="utf-8"):
    return [(fault.code, fault.line, fault.column) for fault in check(text.encode(encoding), content_type)]


def place(text):
    before = text[: text.index("§")].split("\n")
    return len(before), len(before[-1]) + 1


@pytest.mark.parametrize("text", VALID)
def test_valid_html_has_no_fault(text):
    assert found(HEAD + text) == []


@pytest.mark.parametrize(("text", "code"), FAULTY)
def test_a_fault_is_found_once_and_in_its_place(text, code):
    assert found(HEAD + text.replace("§", "")) == [(code, *place(HEAD + text))]


def test_positions_hold_after_any_valid_text_in_any_encoding_and_line_ending():
    rng = random.Random(0)
    for _ in range(300):
        fault, code = rng.choice(FAULTY)
        text = HEAD + "".join(f"<div>{part}</div>" + rng.choice(["", "\n"]) for part in rng.sample(VALID, 4)) + fault
        written = text.replace("§", "").replace("\n", rng.choice(["\n", "\r\n", "\r"]))
        encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16"])
        assert found(written, HTML, encoding) == [(code, *place(text))], text


def test_any_soup_gives_ordered_places_inside_the_page():
    rng = random.Random(0)
    pieces = [text for text, _ in FAULTY] + VALID + ["<frameset>", "<plaintext>", "<svg>", "<select>", "<İ a a>"]
    for _ in range(1000):
        text = "".join(piece[rng.choice([0, 0, 3]) : rng.randint(1, 60)] for piece in rng.sample(pieces, 5))
        places = [fault[1:] for fault in found(text, rng.choice([HTML, HTML, XHTML]))]
        lines = text.split("\n")
        assert places == sorted(places), text
        assert all(1 <= column <= len(lines[line - 1]) + 1 for line, column in places), text


@pytest.mark.parametrize(
    ("text", "faults"),
    [
        ("", [("missing-title", 1, 1)]),
        ("\n<title>a</title>", [("missing-doctype", 2, 1)]),
        ('<!DOCTYPE HTML PUBLIC "-//W3C//DTD HTML 3.2//EN"><title>a</title>', [("old-doctype", 1, 1)]),
        ('<!-- a --><!doctype html SYSTEM "about:legacy-compat"><title>a</title>', []),
        ("<!doctype html>\n<head></head><svg><title>a</title></svg>", [("missing-title", 2, 1)]),
        ("<!doctype html>\n<title> &#32;</title>", [("empty-title", 2, 1)]),
    ],
)
def test_doctype_and_title(text, faults):
    assert found(text) == faults


def test_encodings():
    page = '<!doctype html><meta charset="shift_jis"><title>表</title>\nソ表</b>'
    assert found(page, "text/html", "shift_jis") == [("stray-end-tag", 2, 3)]
    assert found(HEAD + "café au lait", HTML, "latin-1") == [("bad-encoding", 3, 4)]


def test_xhtml_is_held_to_the_rules_of_xml():
    page = (
        '<?xml version="1.0"?><!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.1//EN" "xhtml11.dtd">\n'
        '<html xmlns="http://www.w3.org/1999/xhtml"><head><script src="a"/><title>é&nbsp;</title></head>\n'
        '<body><div id="a"/><![CDATA[ > <img> ]]>\n{}</body></html>'
    )
    assert found(page.format(""), XHTML) == []
    assert found(page.format('<img id="a"/>'), XHTML) == [("duplicate-id", 4, 1), ("missing-alt", 4, 1)]
    assert found(page.format("é<br>"), XHTML) == [("bad-xml", 4, 8)]


def test_a_fault_has_words_and_an_excerpt():
    (fault,) = check(f'{HEAD}<div>{"x" * 99}<b class="new big">{"y" * 99}</div>'.encode())
    assert (fault.message, fault.element) == ("<b> is not closed before </div>.", "b.new")
    assert fault.excerpt == f'{"x" * 20}<b class="new big">{"y" * 41}'


def test_long_lists_without_end_tags_are_not_deep():
    rows = "<table>" + "<tr><td><p>a<td>b" * 600 + "</table><ul>" + "<li><p>a" * 600 + "</ul>" + "<p>a" * 600
    assert found(HEAD + rows) == []


@pytest.mark.parametrize(
    ("text", "why"),
    [
        pytest.param("<div>" * 100_000, "nested", id="deep"),
        pytest.param("</b>" * 100_000, "1,000 faults", id="stray tags"),
        pytest.param("&a;" * 50_000, "1,000 faults", id="references"),
        pytest.param("<p " + " ".join(f"a{n}" for n in range(30_000)) + ">", "attributes", id="attributes"),
        pytest.param("<p>" + "a" * 300_000, "too long", id="text"),
        pytest.param("<br>" * 30_000, "too long", id="tags"),
    ],
)
def test_a_hostile_page_meets_a_limit(text, why, monkeypatch):
    monkeypatch.setattr(markup, "MAX_CHARACTERS", 290_000)
    monkeypatch.setattr(tokens, "MAX_TOKENS", 5_000)
    faults = check((HEAD + text).encode())
    assert len(faults) <= markup.MAX_FAULTS + 1
    assert faults[-1].code == "not-checked"
    assert why in faults[-1].message


def test_many_tags_far_down_meet_a_limit(monkeypatch):
    monkeypatch.setattr(tokens, "MAX_WORK", 500_000)
    assert "tangled" in check((HEAD + "<span>" * 500 + "<hr>" * 1000).encode())[-1].message


def test_a_tangled_page_meets_the_time_limit(monkeypatch):
    monkeypatch.setattr(parser, "MAX_SECONDS", 0.01)
    faults = check((HEAD + "".join(f"<p><b id={n}>a</p>" for n in range(3000))).encode())
    assert "tangled" in faults[-1].message
