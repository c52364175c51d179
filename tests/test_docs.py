"""The manual's links lead somewhere, and its examples work as typed. support/examples.py says how they are run."""

import json
import re
import shutil
from contextlib import closing
from pathlib import Path
from urllib.parse import parse_qs
from zipfile import ZipFile

import pytest

from crawlproject import open_crawl
from crawlproject.cli import tomlfile
from demo import web as demo
from tests.conftest import need
from tests.support import Reply, page
from tests.support.crawls import ROOT
from tests.support.daemon import Daemon
from tests.support.examples import Reader, blocks, examples, shows
from tests.support.server import prose, redirect

PAGES = {str(file.relative_to(ROOT)): file.read_text() for file in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]}
GUIDES = ["README.md", "docs/tutorial.md", *sorted(name for name in PAGES if name.startswith("docs/how-to/"))]

INSTALLS = "it needs the internet; crawls/test_install.py builds the package and crawls with it"
REPLAYS = "results/test_replay.py replays our WACZ files with pywb"
NOT_RUN = {
    "python3 -m venv .venv": INSTALLS,
    ". .venv/bin/activate": INSTALLS,
    "pip install .": INSTALLS,
    'pip install ".[render]"': INSTALLS,
    "playwright install chromium": "it needs the internet, and the tests use the system's Chromium",
    "make demo": "results/test_report.py runs the demo",
    "make test": "it is what runs this test",
    "python sync.py site postgresql://localhost/mine": "results/test_indexing.py runs the script against PostgreSQL",
    "wb-manager init site": REPLAYS,
    "wb-manager add --unpack-wacz site site.wacz": REPLAYS,
    "wayback -b 127.0.0.1": REPLAYS,
}

NO_DELAY = ["-s", "DOWNLOAD_DELAY=0", "-s", "CRAWL_DELAY_FACTOR=0"]

SHOP_SPIDER = """
from crawlproject.linkextractors import LinkExtractor
from scrapy.spiders import CrawlSpider, Rule

class Shop(CrawlSpider):
    name = "shop"
    start_urls = [{!r}]
    rules = [Rule(LinkExtractor(), callback="parse_item", follow=True)]

    def parse_item(self, response):
        yield {{"url": response.url, "price": response.css(".price::text").get()}}
"""


def prose_of(text):
    return re.sub(r"^```.*?^```", "", text, flags=re.S | re.M)


def anchors(text):
    headings = re.findall(r"^#+ (.*)", prose_of(text), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_somewhere():
    dead = []
    for name, text in PAGES.items():
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose_of(text)):
            file = (ROOT / name).parent / target if target else ROOT / name
            if not file.exists() or (anchor and anchor not in anchors(file.read_text())):
                dead.append((name, target, anchor))
    assert dead == []


def test_the_readme_lists_every_page():
    assert [name for name in PAGES if name.startswith("docs/") and f"({name})" not in PAGES["README.md"]] == []


def test_every_guide_is_followed_and_every_exception_is_in_use():
    assert re.findall(r'^    follow\(reader, "(.*)"\)', Path(__file__).read_text(), re.M) == GUIDES
    assert NOT_RUN.keys() <= {example.code for name in GUIDES for example in examples(PAGES[name])}


def test_the_code_in_the_reference_is_accepted(tmp_path):
    for language, code in (block for name in PAGES if name not in GUIDES for block in blocks(PAGES[name])):
        if language == "python":
            exec(code, {})
        elif language == "toml":
            (tmp_path / "crawl.toml").write_text(code)
            assert tomlfile.read(tmp_path / "crawl.toml")


@pytest.mark.parametrize(
    ("shown", "output", "agrees"),
    [
        ("a  b\n", "a b\n", True),
        ("9 pages in 1.2 s\n", "9 pages in 3 s\n", True),
        ("9 pages in 1.2 s\n", "8 pages in 1.2 s\n", False),
        ("...\nb\n...\n", "a\na\nb\n", True),
        ("...\nb\n", "ab\n", False),
        ("a\n", "a\nb\n", False),
        ("a...\n", "ab\n", True),
        ("a...\n", "ab\nc\n", False),
    ],
)
def test_only_times_spacing_and_what_is_left_out_may_differ(shown, output, agrees):
    assert shows(shown, output) is agrees


@pytest.fixture
def reader(crawl):
    return Reader(crawl)


@pytest.fixture
def free_port(tmp_path):
    with closing(Daemon(tmp_path)) as claim:
        yield str(claim.port)


def widget(price):
    text = f'<h1>Blue widget</h1>{prose("widget")}<p>Price: <b class="price">{price}</b></p>'
    return page(title="Blue widget", text=text)


@pytest.fixture
def shop(reader, serve):
    """Stands in for example.org, and is crawled without the default delay."""
    paths = ["/about", "/docs/", *(f"/help-{letter}" for letter in "abcde")]
    routes = {path: page(title=path, text=prose(path)) for path in paths}
    routes["/"] = page("/widget", *paths, ("/old-prices", "Prices"), text='<img src="/logo.svg">')
    routes["/logo.svg"] = Reply(headers={"Content-Type": "image/svg+xml"}, body="<svg/>")
    server = serve(routes | {"/widget": widget("$19.99")})
    reader.addresses["https://example.org"] = server.url("")
    reader.options = NO_DELAY
    return server


def lower_the_price(shop):
    return lambda: shop.routes.update({"/widget": widget("$17.50")})


def follow(reader, name):
    reader.follow([example for example in examples(PAGES[name]) if example.code not in NOT_RUN])


def rows(reader, name):
    return [json.loads(line) for line in (reader.crawl.cwd / name).read_text().splitlines()]


def fetched(reader, folder):
    with open_crawl(reader.crawl.cwd / folder) as results:
        return {one.url for one in results.pages(text="none")}


def test_the_readme(reader, serve, monkeypatch):
    monkeypatch.setattr(demo, "FAMILIES", "Owl")  # the tutorial's test crawls the whole guide
    pages = demo.build()
    site = serve(lambda request: demo.ROBOTS if request.path == "/robots.txt" else pages.get(request.path))
    reader.addresses["http://127.0.0.1:8000"] = site.url("")
    reader.events = [("crawlproject refresh", lambda: demo.revise(pages))]
    follow(reader, "README.md")
    assert any(row["text"].startswith("# Golden Owl") for row in rows(reader, "birds.jsonl"))


@pytest.mark.slow
def test_the_tutorial(reader, shop, free_port):
    reader.addresses |= {":8000": f":{free_port}", "demo.serve": f"demo.serve --port {free_port}"}
    reader.options = []
    follow(reader, "docs/tutorial.md")
    assert "Golden Owl" in reader.output_of("-m example")
    assert shop.pages == ["/docs/"] and shop.requests[-1].headers["User-Agent"].startswith("mybot/1.0")


def test_adopting(reader, shop):
    project = reader.crawl.cwd
    (project / "scrapy.cfg").write_text("[settings]\ndefault = settings\n")
    (project / "settings.py").write_text(
        "SPIDER_MODULES = ['spiders']\nTELNETCONSOLE_ENABLED = REMOTE_CONTROL_ENABLED = False\n"
    )
    (project / "spiders.py").write_text(SHOP_SPIDER.format(shop.url()))
    reader.events = [("scrapy results", lower_the_price(shop))]
    follow(reader, "docs/how-to/adopt.md")
    assert len(rows(reader, "items.jsonl")) == 8
    new_price = {"url": shop.url("/widget"), "price": "$17.50"}
    assert rows(reader, "news.jsonl") == [new_price] and new_price in rows(reader, "prices.jsonl")


def test_archiving(reader, shop):
    reader.events = [("crawlproject refresh", lower_the_price(shop))]
    follow(reader, "docs/how-to/archive.md")
    with ZipFile(reader.crawl.cwd / "site.wacz") as wacz:
        assert any(name.endswith(".warc.gz") for name in wacz.namelist())
    assert "/logo.svg" in shop.paths and "$19.99" in reader.output_of("--show 1")
    assert shop.url("/about") not in fetched(reader, "site")


def test_checking_links(reader, shop, serve):
    build = serve({"/": page(shop.url("/new")), "/new": page()}, host="127.0.0.2")
    reader.addresses["http://localhost:8080"] = build.url("")
    follow(reader, "docs/how-to/check-links.md")
    assert "/new" in build.paths and "/new" not in shop.paths
    assert "missing-alt" in reader.output_of("markup")


@pytest.mark.usefixtures("chromium")
def test_feeding_an_index(reader, shop):
    reader.events = [("crawlproject refresh", lower_the_price(shop))]
    follow(reader, "docs/how-to/index-feed.md")
    assert len(rows(reader, "chunks.jsonl")) > 5
    news = sorted((row["change"], row["url"]) for row in rows(reader, "news.jsonl"))
    assert news == [("added", shop.url("/widget")), ("removed", shop.url("/widget"))]
    assert "$17.50" in (reader.crawl.cwd / "prices.csv").read_text()


def test_logging_in(reader, serve):
    form = '<form method="post"><input name="user"><input name="password" type="password"></form>'

    def site(request):
        if request.path == "/login":
            if parse_qs(request.body.decode()) != {"user": ["reader"], "password": ["correct horse"]}:
                return page(text=form)
            return Reply(302, {"Location": "/private/", "Set-Cookie": "session=k3J9x7Qw2m; Path=/"})
        if not request.path.startswith("/private/"):
            return None
        if (
            request.headers["Cookie"] == "session=k3J9x7Qw2m"
            or request.headers["Authorization"] == "Bearer your-api-token"
        ):
            return page("/private/plans", text=prose((request.host, request.path)))
        return redirect("/login")

    server = serve(site)
    wiki, intranet, api = (server.url("", f"{name}.example.test") for name in ("wiki", "intranet", "api"))
    reader.addresses = {"https://wiki.example.org": wiki, "https://intranet.example.org": intranet}
    reader.addresses["https://api.example.org"] = api
    reader.options = NO_DELAY
    (reader.crawl.cwd / "cookies.txt").write_text("intranet.example.test\tFALSE\t/\tFALSE\t0\tsession\tk3J9x7Qw2m\n")
    follow(reader, "docs/how-to/login.md")
    assert f"{wiki}/private/plans" in fetched(reader, "wiki")
    assert {f"{intranet}/private/plans", f"{api}/private/plans"} <= fetched(reader, "others")


@pytest.mark.slow
def test_several_workers(reader, serve, free_port):
    need(shutil.which("redis-server"), "redis-server")
    server = serve({"/": page("/a", text=prose("/")), "/a": page(text=prose("a"))})
    seeds = [server.url("/", f"{name}.test") for name in "abc"]
    (reader.crawl.cwd / "seeds.txt").write_text("\n".join(seeds))
    reader.addresses = {"10.0.0.5": "127.0.0.1", "6379": free_port}
    reader.options = NO_DELAY
    follow(reader, "docs/how-to/machines.md")  # workers/test_other_spiders.py crawls with its settings.py
    expected = {seed + path for seed in seeds for path in ("", "a")}
    assert fetched(reader, "many") == {row["url"] for row in rows(reader, "pages.jsonl")} == expected


@pytest.mark.slow
def test_watching(reader, shop, serve):
    hook = serve({"/s3cret": "ok"})
    reader.addresses["https://hooks.example.org"] = hook.url("")

    def change_the_price_again():
        shop.routes["/widget"] = widget("$9.00")

    def await_the_message():
        reader.crawl.runs[-1].wait_until(lambda: any(b"+Price: $9.00" in post.body for post in hook.requests))

    def go_down():
        reader.stop_background()
        shop.routes = lambda request: None

    reader.addresses["1000/d"] = "20/s"  # else the message would take minutes
    reader.events = [
        ("crawlproject refresh", lower_the_price(shop)),
        ("crawlproject watch", change_the_price_again),
        ("crawlproject status", await_the_message),
        ("crawlproject refresh", go_down),
    ]
    follow(reader, "docs/how-to/watch.md")
    assert len(fetched(reader, "shop")) == 9
