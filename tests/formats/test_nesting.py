"""A huge page is kept from nesting deeply, and one that does not is passed over quickly."""

from random import Random

from crawlproject.formats.html import nesting

TOKENS = ["<div>", "<DIV a=b>", "</div>", "<b>", "</b>", "<blockquote>", "</blockquote>", "<br>", "<li>", "<my-tag>"]
TOKENS += ["<!--", "-->", "<script>", "</script>", "<style>", "</STYLE>", "<!doctype html>", "a < b", "</x>"]


def test_the_quick_count_agrees_with_the_mending(monkeypatch):
    monkeypatch.setattr(nesting, "MANY_TAGS", 1)
    monkeypatch.setattr(nesting, "MAX_OPEN", 3)
    rng = Random(0)
    bodies = ["".join(rng.choices(TOKENS, k=60)).encode() for _ in range(300)]
    counted = [nesting._may_nest_deeply(body) for body in bodies]
    monkeypatch.setattr(nesting, "_may_nest_deeply", lambda body: True)
    assert counted == [nesting.limit(body) != body for body in bodies]
    assert 20 < sum(counted) < 280
