"""How the benchmark of real applications reads a server's record. The suite doesn't need their packages."""

from types import SimpleNamespace

import pytest

from benchmarks import applications
from benchmarks.sites import articles, cgit, gateway

CONTENT = {f"/{number}{view}": number for number in range(10) for view in ("", "?raw")}


@pytest.mark.parametrize(
    ("cap", "cells"),
    [
        (13, ["12", "13"]),
        (12, ["12", ">12"]),
        (11, [">11", ">11"]),
    ],
)
def test_every_request_counts_and_an_article_counts_once_if_it_was_served(cap, cells):
    record = [("/robots.txt", 404), ("/9", 503), ("/0?raw", 200), *((f"/{number}", 200) for number in range(10))]
    requests = [SimpleNamespace(path=path, status=status) for path, status in record]
    assert applications.needed(requests, applications.Site(None, "/", CONTENT), cap) == cells


def test_missing_packages_are_named_in_one_line(monkeypatch, tmp_path):
    (tmp_path / "git-2").touch()
    monkeypatch.setattr(cgit, "PACKAGES", {"cgit": f"{tmp_path}/cgit", "git": f"{tmp_path}/git-*"})
    monkeypatch.setattr(articles, "PACKAGES", {"manual": f"{tmp_path}/index.html"})
    applications.check_packages(["shop"])
    with pytest.raises(SystemExit, match=r"^This needs: apt-get install --no-install-recommends cgit manual$"):
        applications.check_packages(["cgit", "shop"])


def test_a_programs_output_becomes_a_reply():
    reply = gateway.cgi_reply(b"Location: /a\nSet-Cookie: a=1\nSet-Cookie: b=2\nContent-Length: 9\n\none\n\ntwo")
    assert (reply.status, reply.body) == (302, b"one\n\ntwo")
    assert reply.headers == [("Location", b"/a"), ("Set-Cookie", b"a=1"), ("Set-Cookie", b"b=2")]
    assert gateway.cgi_reply(b"Status: 404 Not Found\r\n\r\n").status == 404
