"""What the tests of features in pairs share."""

import json

from tests.support.server import Reply, redirect

PASSWORD = "correct horse 7"
FORM = '<form method=post action="/login"><input name=user><input type=password name=pw></form>'


class Private:
    """Puts a route behind a login form. Each session has a token against request forgery, also as a cookie."""

    def __init__(self, route):
        self.route, self.secrets = route, [PASSWORD]
        self.session = self.token = "none"

    def __call__(self, request):
        if request.path == "/robots.txt":
            return None
        if request.path != "/login":
            return self.route(request) if self.session in (request.headers["Cookie"] or "") else redirect("/login")
        if b"pw=correct+horse+7" not in request.body:
            return FORM
        self.session, self.token = (f"{start}9f3c1b7e5a2d8c{len(self.secrets)}" for start in ("s4", "t6"))
        self.secrets += [self.session, self.token]
        cookies = [f"session={self.session}; Path=/; HttpOnly", f"XSRF-TOKEN={self.token}; Path=/"]
        return Reply(303, [("Location", "/"), *(("Set-Cookie", cookie) for cookie in cookies)])


def site_file(crawl, server, *, top="", keys=""):
    """Write crawl.toml, for the crawl's folder and one site with a login."""
    crawl.env |= {"PW": PASSWORD, "XDG_CACHE_HOME": str(crawl.cwd)}
    (crawl.cwd / "crawl.toml").write_text(f"""
dir = '{crawl.folder}'
[settings]
DOWNLOAD_DELAY = 0
CRAWL_DELAY_FACTOR = 0
{top}
[[site]]
seeds = ['{server.url()}']
login = {{ url = '{server.url("/login")}', fields = {{ user = "ann", pw = "${{PW}}" }} }}
{keys}
""")
    return "crawl.toml"


def command(crawl, *words, status=0):
    run = crawl.console(*words).wait()
    assert run.status == status and "Traceback" not in run.output, run
    return run


def posted(hook, server):
    """The changes that a webhook was sent, each once, as (path, change)."""
    changes = {one["id"]: one for request in hook.requests for one in json.loads(request.body)["changes"]}
    return [(one["url"].removeprefix(server.url("")), one["change"]) for one in changes.values()]


class Chunks:
    """A user's index of chunks, kept in step by marks."""

    def __init__(self, size=200):
        self.size, self.texts, self.mark = size, {}, None

    def update(self, results):
        for chunk in results.chunks(self.size, since=self.mark):
            if chunk.change == "removed":
                self.texts.pop(chunk.id, None)
            else:
                self.texts[chunk.id] = chunk.text
        self.mark = results.mark
        return self
