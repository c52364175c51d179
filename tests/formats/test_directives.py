import pytest
from hypothesis import given
from hypothesis import strategies as st

from crawlproject.formats.directives import directives

AGENT = "Mozilla/5.0 (compatible; MyBot/1.0; +https://h.test/bot)"


@pytest.mark.parametrize(
    ("meta", "expected"),
    [
        ([], ""),
        ([("robots", "noindex,nofollow")], "noindex nofollow"),
        ([(" ROBOTS ", "NOINDEX; NoArchive")], "noindex noarchive"),
        ([("robots", "noindex follow")], "noindex"),
        ([("robots", "none")], "noindex nofollow"),
        ([("robots", "all, noimageindex, nosnippet")], ""),
        ([("robots", "max-image-preview: none, noarchive")], "noarchive"),
        ([("robots", "noindex"), ("mybot", "index, nofollow")], "noindex nofollow"),
        ([("googlebot", "none"), ("bot", "none"), ("description", "none"), ("", "none")], ""),
    ],
)
def test_meta(meta, expected):
    assert directives(meta, [], AGENT) == set(expected.split())


@pytest.mark.parametrize(
    ("headers", "expected"),
    [
        (["noindex", "noarchive"], "noindex noarchive"),
        (["MyBot: none"], "noindex nofollow"),
        (["*: noindex"], "noindex"),
        (["googlebot: noindex, nofollow"], ""),
        (["googlebot: noindex", "nofollow"], "nofollow"),
        (["noarchive, other: noindex, mybot: nofollow"], "noarchive nofollow"),
        (["max-snippet: 20, noindex"], "noindex"),
        (["max-image-preview:none"], ""),
        (["other: max-snippet:-1, noindex"], ""),
        (["unavailable_after: Friday, 25-Jun-10 15:00:00 PST, nofollow"], "nofollow"),
        (["mybot: unavailable_after: 2030-01-01T10:00:00Z, noarchive"], "noarchive"),
        (["", ":", ",,"], ""),
    ],
)
def test_headers(headers, expected):
    assert directives([], headers, AGENT) == set(expected.split())


@given(st.lists(st.tuples(st.text(), st.text())), st.lists(st.text()), st.text())
def test_nothing_lifts_a_restriction(meta, headers, user_agent):
    found = directives(meta, [*headers, "noindex"], user_agent)
    assert {"noindex"} <= found <= {"noindex", "nofollow", "noarchive"}
