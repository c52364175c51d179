"""A site of pages that all differ, and the ways in which it can have a bad night."""

import json
from itertools import count
from urllib.parse import quote

from crawlproject import open_crawl
from tests.support import Reply, page, redirect
from tests.support.server import prose

_requests = count()


def token():
    return f"{next(_requests) * 7919 + 10**15:x}"


def in_frame(title, text, head=""):
    """The site's template, which most of its bad answers share with its pages."""
    menu = "".join(
        f"<li>{word}</li>"
        for word in ["Startseite", "Hilfe", "Kontakt", "Impressum", "Suche", "Themen", "Neues", "Archiv"]
    )
    return f"<html><head><title>{title}</title>{head}</head><body><ul>{menu}</ul>{text}</body></html>"


def name_of(path):
    return "Seite " + path.strip("/").translate(str.maketrans("0123456789", "abcdefghij"))


NOINDEX = '<meta name="robots" content="noindex">'
LOGIN = '<form><input name="user"><input type="password" name="pw"></form>'
FAULTS = {
    "404": lambda site, path: Reply(404, body=page(text="Not found")),
    "403": lambda site, path: Reply(403, body=page(text="Forbidden")),
    "maintenance": lambda site, path: Reply(
        headers={"Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"},
        body=page(title="Wartung", text=f"<p>Wir sind bald zurück. Anfrage {token()} an {path}</p>"),
    ),
    "empty": lambda site, path: Reply(),
    "login": lambda site, path: (
        in_frame("Anmelden", LOGIN) if path.startswith("/login") else redirect(f"/login?next={quote(path, safe='')}")
    ),
    "denied": lambda site, path: in_frame(name_of(path), "<h1>Zugriff verweigert</h1>", NOINDEX),
    "captcha": lambda site, path: page(title="Момент", text=f'<form><img src="/c/{token()}.png"><input></form>'),
    "noindex": lambda site, path: site.body(path) and site.body(path).replace("<head>", f"<head>{NOINDEX}"),
    "moved": lambda site, path: redirect(f"http://elsewhere.test{path}", 301),
    "robots": lambda site, path: site.body(path),
}


class Site:
    """Call it as a server's route. With a `fault`, it gives that answer from its `after`-th page on."""

    def __init__(self, size=12):
        self.texts = {path: prose(path) for path in ["/", *(f"/p{n}" for n in range(1, size))]}
        self.links = list(self.texts)[1:]
        self.missing = lambda path: None
        self.frame = in_frame
        self.fail(None)

    def fail(self, fault, after=0):
        self.fault, self.after = fault, after

    def body(self, path):
        if path not in self.texts:
            return None
        links = "".join(f'<a href="{link}">weiter</a>' for link in self.links) if path == "/" else ""
        return self.frame(name_of(path), self.texts[path] + links)

    def __call__(self, request):
        if request.path == "/robots.txt":
            return "User-agent: *\nDisallow: /\n" if self.fault == "robots" else None
        self.after -= 1
        if self.fault and self.after < 0:
            return FAULTS[self.fault](self, request.path)
        return self.body(request.path) or self.missing(request.path)

    def expected(self, server):
        return {server.url(path): text.removeprefix("<p>").removesuffix("</p>") for path, text in self.texts.items()}


class Index:
    """A user's index, kept in step through a mark file."""

    def __init__(self, crawl):
        self._crawl, self.texts = crawl, {}

    def update(self, may_start_over=False):
        """Apply the changes. Return false if the mark was refused, so that the index had to be built anew."""
        run = self._crawl.scrapy("results", "export", self._crawl.folder, "--mark-file", "mark", "--text", "all")
        if run.status == 1 and may_start_over:
            (self._crawl.cwd / "mark").unlink()
            self.texts = {}
            return not self.update()
        assert run.status == 0, run
        for row in map(json.loads, run.stdout.splitlines()):
            if row["change"] == "removed":
                self.texts.pop(row["url"], None)
            elif row["text"] is not None:
                self.texts[row["url"]] = row["text"]
        return True


def exported(crawl):
    with open_crawl(crawl.folder) as results:
        return {one.url: one.text for one in results.pages(text="all")}


def agrees(texts, expected):
    """Whether an index has exactly the expected pages, each with its own text."""
    return texts.keys() == expected.keys() and all(expected[url] in (text or "") for url, text in texts.items())
