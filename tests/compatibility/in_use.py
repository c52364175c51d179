"""A release's folders in the middle of their use, with every kind of file and note that it stores.

``python -m tests.compatibility.in_use`` writes those of a new release. The older ones are never written again.
"""

import json
import shutil
import tempfile
from contextlib import closing
from decimal import Decimal
from importlib import import_module
from pathlib import Path

from scrapy import Request, Spider

from crawlproject.about import VERSION
from tests.compatibility.stored import HERE
from tests.support.crawls import Crawls
from tests.support.server import Reply, Server, page, prose

SHOP, WIKI, API, HOOK = (f"http://{name}.stored.test" for name in ("shop", "wiki", "api", "hook"))
ENVIRONMENT = {"KEY": "k8f3a9d2c1b7e4", "HOOK": f"{HOOK}/T0ps3cret"}
SITE_FILE = f"""
dir = "crawl"
[settings]
DOWNLOAD_DELAY = 0
CRAWL_DELAY_FACTOR = 0
CRAWL_MAX_WAIT = 0
CRAWL_WEBHOOK = "${{HOOK}}"
[[site]]
seeds = "{SHOP}/"
scope = "host"
render = "auto"
headers = {{ X-Key = "${{KEY}}" }}
[[site]]
seeds = "{WIKI}/"
scope = "host"
"""
APP = '<title>App</title><div id="root"></div><script src="/app.js"></script>'
SCRIPT = f'document.getElementById("root").innerHTML = "<h1>Teapots</h1>{prose("app")}";'


class Web:
    """What the stored crawls reach through a proxy. They depend on it, so it never changes."""

    def __init__(self, price):
        self.price, self.is_down = price, False

    def __call__(self, request):
        url = request.path
        if url.startswith(HOOK) or (url.startswith(WIKI) and self.is_down):
            return Reply(404 if self.is_down else 204)
        if url == f"{API}/query":
            return Reply(body=request.body)
        if url.startswith(SHOP) and "robots" not in url and request.headers["X-Key"] != ENVIRONMENT["KEY"]:
            return Reply(401)
        links = ["/price", "/app", "/denied", "/erased", "/dead"]
        return {
            f"{SHOP}/": Reply(headers={"Referrer-Policy": "no-referrer"}, body=page(*links, text=prose("shop"))),
            f"{SHOP}/price": page(text=f"<h1>Tea</h1>{prose('tea')}<h1>Price</h1><p>It costs {self.price} euros.</p>"),
            f"{SHOP}/app": APP,
            f"{SHOP}/app.js": Reply(headers={"Content-Type": "text/javascript"}, body=SCRIPT),
            **{f"{SHOP}/{name}": page(text=prose(name)) for name in ("denied", "erased", "ordered")},
            f"{WIKI}/": page("/1", "/2", "/3", text=prose("wiki")),
            **{f"{WIKI}/{number}": page(text=prose(number)) for number in (1, 2, 3)},
        }.get(url)


class Pages(Spider):
    """Posts for one page of an API after another."""

    name = "api"

    def ask(self, number):
        body, headers = json.dumps({"page": number}), {"X-Store": "north"}
        return Request(f"{API}/query", self.parse, "POST", headers, body, cb_kwargs={"cents": 50 * number})

    async def start(self):
        yield self.ask(1)

    def parse(self, response, cents):
        number = json.loads(response.body)["page"]
        yield {"page": number, "price": Decimal(cents) / 100}
        if number < 4:
            yield self.ask(number + 1)


class Database:
    """Writes its items as it closes, unless the file `down` is there. Its name is stored."""

    def open_spider(self):
        self.lines = []

    def process_item(self, item):
        self.lines.append(f"{item['page']} {item['price']!r}\n")
        return item

    def close_spider(self):
        if Path("down").exists():
            raise ConnectionError("the database is down")
        Path("database.txt").write_text("".join(self.lines))


def run_project(crawl, **settings):
    module = import_module("tests.compatibility.in_use")  # by that name also when it runs as a program
    settings |= {"CRAWL_DIR": "project", "CRAWL_STORE_BODIES": True, "CRAWL_STORE_HEADERS": ["X-Store"]}
    pipelines = {f"{module.__name__}.Database": 100}
    return crawl(spider=module.Pages, addon=True, feed=False, ITEM_PIPELINES=pipelines, **settings)


def write(crawl, web):
    def command(words, status=0):
        run = crawl.console(*words.split()).wait()
        assert run.status == status, run

    (crawl.cwd / "crawl.toml").write_text(SITE_FILE)
    command("crawl crawl.toml")
    web.price = 4
    command("refresh crawl")
    command("export crawl --chunks 100 --mark-file chunks.mark -o chunks.jsonl")
    command("export crawl --format markdown -o mirror")
    command("steer crawl deny /denied", status=3)
    web.price, web.is_down = 5, True
    command("refresh crawl", status=1)  # the wiki is doubted, and the webhook's change waits
    command("folder prune crawl --keep 2 --yes")
    command(f"folder erase crawl {SHOP}/erased --yes")
    command(f"steer crawl seed {SHOP}/ordered", status=3)

    (crawl.cwd / "down").touch()
    assert run_project(crawl, CRAWL_MAX_PAGES=2).status == 1, crawl.runs


if __name__ == "__main__":
    target, web = HERE / f"in-use-{VERSION}", Web(price=3)
    with tempfile.TemporaryDirectory() as base, closing(Crawls(Path(base))) as crawl, closing(Server(web)) as server:
        server.start()
        crawl.fresh, crawl.env = True, ENVIRONMENT | {"http_proxy": server.url(""), "XDG_CACHE_HOME": base}
        write(crawl, web)
        unneeded = shutil.ignore_patterns("*lock", "parsing", "cache", "down", "crawl.toml", "*-shm", "*-wal")
        shutil.copytree(crawl.cwd, target, ignore=unneeded)
