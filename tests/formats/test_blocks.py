"""Pages as plain text and as Markdown. markdown-it-py says how the Markdown reads."""

import html
import random
import re

import pytest
from markdown_it import MarkdownIt

from crawlproject.formats.blocks import Block, BlockKind, join
from crawlproject.formats.document import Document

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def blocks(body, markdown=False):
    page = Document("https://a.test/docs/page", body.encode(), "text/html; charset=utf-8")
    return page.blocks(main=False, markdown=markdown)


def plain(body):
    return join(blocks(body))


def markdown(body):
    return join(blocks(body, markdown=True))


def tokens(text):
    for token in PARSER.parse(text):
        yield token
        yield from token.children or ()


def shown(text):
    """Return what a reader of the Markdown sees, without white space."""
    texts = (token.content for token in tokens(text) if token.type in ("text", "code_inline", "fence"))
    return "".join("".join(texts).split())


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<span>python</span><span>crawler</span>", "python crawler"),
        ("<a href=a>A</a><a href=b>B</a>", "A B"),
        ("<a href=a>新闻</a><a href=b>体育</a>", "新闻 体育"),
        ("<button>yes</button><button>no</button>or<label>maybe</label>", "yes no or maybe"),
        ("<select><option>red<option>blue</select>", "red blue"),
        ("on <x-time>Monday</x-time>, <x-a>one</x-a><x-a>two</x-a>", "on Monday, one two"),
        ("one<img src=a alt=picture>two<svg><text>drawn</text></svg>three", "one two three"),
        ("$11<sup>99</sup> $11<span>99</span> $11.<sup>99</sup>", "$11 99 $11 99 $11.99"),
        ("<span>$</span><span>11<span>.</span></span><span>99</span>", "$11.99"),
        ("claim<sup>1</sup> in 2020.<sup><a href=#n>12</a></sup> so<sup>[3]</sup>", "claim 1 in 2020. 12 so[3]"),
        ("<sup>1</sup>Note on <sup>14</sup>C, 10<sup>-3</sup>", "1 Note on 14C, 10 -3"),
        ("H<sub>2</sub>SO<sub>4</sub> 1<sup>st</sup> 5 m<sup>2</sup> XIX<sup>e</sup>", "H2SO4 1st 5 m2 XIXe"),
        ("<b>W</b>ord <span class=cap>O</span>nce <span>T</span><span>he</span>", "Word Once The"),
        ("".join(f"<span>{letter}</span>" for letter in "Hi, You 42"), "Hi, You 42"),
        ("<b>un</b><i>able</i> <a href=a>link</a>s hy&shy;phen<wbr>ated a<!-- -->b", "unable links hyphenated ab"),
        ("<span style=color:red>Hel</span><span style=color:blue>lo</span>", "Hello"),
        ("<b>Note:</b>this Reviews<span>12</span> <span>os.</span><span>path</span>", "Note: this Reviews 12 os.path"),
        ("<code><span>foo</span><span>Bar</span></code>", "fooBar"),
        ("<span>東京</span><span>大学</span><ruby>漢<rp>(<rt>かん<rp>)</rp>字<rt>じ</ruby>", "東京大学漢字"),
        ("<p hidden>a<script>x</script><style>y</style><template>z</template>\x1b<p>&#8203;<p>b", "a\n\nb"),
        ("<div><template shadowrootmode=open><p>shadow</template></div>", "shadow"),
        ("<ol><li>a<ul><li>b</ul><li><p>c</ol>", "a\nb\nc"),
        ("<table><tr><th>a<th>b<tr><td>1<br>2<td>3</table>", "a\tb\n1 2\t3"),
        ("<pre>\n  if a:\n\n\t<span>b</span><span>c</span>\n</pre>", "  if a:\n\n\tbc"),
        ("a<br>b<br><br>c", "a\nb\n\nc"),
    ],
)
def test_plain_text(body, expected):
    assert plain(body) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("<h2><a href=#x>C #</a><a href=#x>¶</a></h2>", r"## C \#"),
        ("<b>bold <i>both</i> </b>and <del>$5</del> <code>a`b</code>", "**bold *both*** and ~~$5~~ `` a`b ``"),
        ("<b>W</b>ord 中<b>文</b>字", "Word 中**文**字"),
        ("snake_case, 2 * 3 &lt; 7 [1] AT&amp;T ~5 C:\\dir a|b #1", "snake_case, 2 * 3 < 7 [1] AT&T ~5 C:\\dir a|b #1"),
        ("1. &lt;b&gt; *a* [b](c) &amp;lt;", r"1\. \<b> \*a\* [b\](c) \&lt;"),
        ("<ol start=9><li>a<ul><li>b</ul><li>c<pre>d</pre></ol>", "9. a\n   - b\n10. c\n\n    ```\n    d\n    ```"),
        ("<dl><dt>term<dd>meaning</dl>", "- **term**  \n  meaning"),
        ("<blockquote><p>a<blockquote>b</blockquote></blockquote>", "> a\n>\n> > b"),
        ("<base href=/v2/><a href='a_(b)#c d'>x</a>", "[x](https://a.test/v2/a_(b)#c%20d)"),
        (
            "<a href=//me:secret@b.test/>x</a> <a href=mailto:a@b.test>y</a>",
            "[x](https://b.test/) [y](mailto:a@b.test)",
        ),
        ("<a href=' Java\tScript:go()'>x</a> <a href=data:,a>y</a><img src=data:,a alt=z>", "x y"),
        (
            "<a href=/><img src=data:, data-src=a.png alt=[a]></a>",
            r"[![\[a\]](https://a.test/docs/a.png)](https://a.test/)",
        ),
        ("<a href=/><h3>a</h3><p>b</p></a>", "### [a](https://a.test/)\n\n[b](https://a.test/)"),
        ("<math alttext='x^2'><mi>x</mi><mn>2</mn></math>", "`x^2`"),
        ("<pre><button>Copy</button><code class=language-md>```\na</code></pre>", "````md\n```\na\n````"),
        ("<pre><div><span class=ln>1</span>a</div><div><br></div><div> b</div></pre>", "```\na\n\n b\n```"),
        (
            "<div class=highlight-python><table><tr><td class=linenos><pre>1\n2</pre><td><pre>a\n b</pre></table>",
            "```python\na\n b\n```",
        ),
        (
            "<table><tr><td class=blob-num>1<td class=blob-code>a<tr><td class=blob-num>2<td class=blob-code> b",
            "```\na\n b\n```",
        ),
        (
            "<table><caption>c</caption><tr><th colspan=2>a|b<th>c<tr><td rowspan=2>1<td>-<br>3<td>4<tr><td>5</table>",
            "c\n\n| a\\|b |  | c |\n| --- | --- | --- |\n| 1 | -<br>3 | 4 |\n|  | 5 |  |",
        ),
        ("<table><tr><td>a<td>b</table>", "|  |  |\n| --- | --- |\n| a | b |"),
        ("<table><tr><td>menu<td><h1>Title</h1><p>text</table>", "menu\n\n# Title\n\ntext"),
    ],
)
def test_markdown(body, expected):
    assert markdown(body) == expected


def test_blocks_say_what_they_are():
    found = blocks("<h2>A <i>b</i></h2>c<ul><li>d</ul><pre>e</pre><blockquote>f</blockquote>", markdown=True)
    assert found[0] == Block(BlockKind.HEADING, "## A *b*", 2, "A b")
    assert [block.kind.name for block in found[1:]] == ["PARAGRAPH", "LIST", "CODE", "QUOTE"]


@pytest.mark.parametrize(
    "start", ["<div>", "<ul><li>", "<blockquote>", "<table><tr><td>", "<b><i>", "<h1><span>", "<dl><dd>", "<pre>"]
)
def test_deep_nesting_loses_no_word(start):
    body = "".join(f"{start}w{number} " for number in range(700))
    expected = [f"w{number}" for number in range(700)]
    assert sorted(plain(body).split()) == sorted(expected)
    assert sorted(re.findall(r"w\d+", shown(markdown(body)))) == sorted(expected)


def test_spans_cannot_blow_up_a_table():
    body = "<table><tr>" + "<td colspan=1000 rowspan=0>a" * 300 + "<tr><td>b" * 300
    assert len(markdown(body)) < len(body)


TEXTS = [*'*_`~[]()<>!#-+=|\\&:."  \n€中é', "a", "b c", "1", "1. ", "- ", "---", "```", "~~", "**", "&amp;", "<b>"]
TEXTS += ["[a](b)", "[a]: b", "]:", "<a@b.c>", "<!--", "    ", "# ", "> ", "| - |", "__", "<http://a.test>"]
INLINE = ["b", "i", "s", "code", "span", "sup", "a href=/x", "a href='/y(`|'"]
BLOCKS = ["p", "h2", "blockquote", "pre", "ul><li", "ol start=3><li", "li", "dl><dt", "dd", "table><tr><th>h<td"]
TOKENS = {
    "strong_open": "<b>|<dt",
    "em_open": "<i>",
    "s_open": "<s>",
    "code_inline": "<code|<pre",
    "link_open": "<a ",
    "heading_open": "<h2",
    "blockquote_open": "<blockquote",
    "fence": "<pre",
    "bullet_list_open": "<ul|<dl",
    "ordered_list_open": "<ol",
    "table_open": "<table",
    "html_inline": "<table",
    "image": "<img",
    **dict.fromkeys(["html_block", "code_block", "hr"], "(?!)"),
}


def random_html(rng, depth=0):
    parts = []
    for _ in range(rng.randint(1, 4)):
        if depth > 3 or rng.random() < 0.55:
            parts.append(rng.choice([*map(html.escape, TEXTS), "<br>", "<br>", "<img src=p alt='*]['>"]))
        else:
            tag = rng.choice(INLINE if rng.random() < 0.75 else BLOCKS)
            parts.append(f"<{tag}>{random_html(rng, depth + 1)}</{re.split('[ >]', tag)[0]}>")
    return "".join(parts)


def check_text_stays_text(body):
    text = markdown(body)
    assert shown(text) == "".join(plain(body).split()), (body, text)
    for token in tokens(text):
        assert re.search(TOKENS.get(token.type, ""), body), (token.type, body, text)
        assert token.type != "html_inline" or token.content == "<br>", (body, text)
        assert token.attrs.get("href", "https://a.test/").startswith("https://a.test/"), (body, text)


def test_no_text_is_lost_or_becomes_markup():
    rng = random.Random(1)
    for _ in range(1_000):
        check_text_stays_text(random_html(rng))
