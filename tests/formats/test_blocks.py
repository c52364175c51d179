import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlproject.formats.blocks import marked


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        (b"", b""),
        (b"<p>one \n <B>tw</B>o</p>\n<p>three", b"\0one two\0three"),
        (b"<tr><td>a<td>b</tr><dt>c</dt><dd>d</dd>", b"\0a b\0c d\0"),
        (b"a<acronym>b</acronym>c<acronyms>d<strongest>e<b1>f<!b>g", b"abc\0d\0e\0f\0g"),
        (b"1 < 2 > 0 <> </ 3", b"1 < 2 > 0 <> </ 3"),
        (b"a<i <p <p>b>c<p d", b"ab>c\0"),
    ],
)
def test_marks(markup, text):
    assert marked(markup) == text


def test_links_are_marked_on_request():
    assert marked(b"a <a href=x>b</a>c") == b"a \1b\2c"
    assert marked(b"a <a href=x>b</a>c", links=False) == b"a bc"


@given(st.lists(st.sampled_from([b"<", b">", b"/", b"!", b"p", b"<p>", b"1", b"\xff"])).map(b"".join))
def test_tags_end_where_a_regular_expression_ends_them(markup):
    assert marked(markup) == re.sub(rb"(?:<[/!?]?[A-Za-z][^>]*>?)+", b"\0", markup)
