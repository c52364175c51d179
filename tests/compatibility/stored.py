"""A crawl folder and a Redis state, as a release wrote them.

``python -m tests.compatibility.stored`` writes those of a new format version. The older ones are never written again.
"""

import json
import shutil
import tempfile
from base64 import b64decode, b64encode
from contextlib import closing
from pathlib import Path

from crawlproject.distributed import server as redis_state
from crawlproject.storage import folder
from tests.support.crawls import Crawls
from tests.support.redis import RedisServer
from tests.support.server import Reply, Server, page, redirect

HERE = Path(__file__).parent
HOME, BLOG = "http://www.stored.test", "http://blog.stored.test"
ROBOTS = "User-agent: *\nDisallow: /private\n"


def web(price):
    """{URL: HTML or a reply}. The stored crawls depend on it, so it never changes."""
    posts = [f"{BLOG}/{number}" for number in range(1, 9)]
    links = ["/price", "/moved", "/dead", "/private", "http://elsewhere.test/", f"{BLOG}/"]
    return {
        f"{HOME}/robots.txt": Reply(body=ROBOTS),
        f"{HOME}/": page(*links, title="Home", text="<p>Tea, and words about it.</p>"),
        f"{HOME}/price": page("/", title="Prices", text=f"<p>A pot of tea costs {price} euros.</p>"),
        f"{HOME}/moved": redirect("/price", 301),
        f"{BLOG}/": page(*posts, title="Blog", text="<p>One post for each kind.</p>"),
        **{
            url: page(f"{HOME}/", title=f"Post {kind}", text=f"<p>Notes on {kind} tea.</p>")
            for url, kind in zip(
                posts, ["green", "black", "white", "oolong", "mint", "jasmine", "smoked", "herbal"], strict=True
            )
        },
    }


def proxy(pages):
    """Stored URLs cannot hold a port that is chosen anew each time, so the server is reached as a proxy."""

    def route(request):
        body = pages.get(request.path)
        if not isinstance(body, str):
            return body
        etag = f'"{sum(body.encode())}"'
        return Reply(304 if request.headers["If-None-Match"] == etag else 200, {"ETag": etag}, body)

    return route


def dump(client):
    """Plain commands' arguments, since Redis's own dumps are tied to its version."""
    state = {}
    for key in sorted(client.keys()):
        kind = client.type(key).decode()
        match kind:
            case "hash":
                values = [part for item in sorted(client.hgetall(key).items()) for part in item]
            case "set":
                values = sorted(client.smembers(key))
            case _:
                values = client.lrange(key, 0, -1)
        state[key.decode()] = {kind: [b64encode(value).decode() for value in values]}
    return state


def restore(client, state):
    for key, entry in state.items():
        ((kind, values),) = entry.items()
        client.execute_command({"hash": "HSET", "set": "SADD", "list": "RPUSH"}[kind], key, *map(b64decode, values))


def write(target, **settings):
    """Two runs, both cut short by their budgets: a crawl, and a refresh that finds a new price."""
    pages = web(price=3)
    with (
        tempfile.TemporaryDirectory() as base,
        closing(Crawls(Path(base))) as crawl,
        closing(Server(proxy(pages))) as server,
    ):
        server.start()
        crawl.fresh, crawl.env["http_proxy"] = True, server.url("")
        settings |= {"CRAWL_STRATEGY": "auto", "CONCURRENT_REQUESTS": 1, "feed": False}  # its path would be stored
        assert crawl(f"{HOME}/", CRAWL_MAX_PAGES=5, **settings).status == 0, crawl.runs
        pages.update(web(price=4))
        assert crawl(CRAWL_MODE="refresh", CRAWL_MAX_PAGES=10, **settings).status == 0, crawl.runs
        shutil.copytree(crawl.folder, target, ignore=shutil.ignore_patterns("lock", "parsing"))


if __name__ == "__main__":
    if not (target := HERE / f"folder-{folder.FORMAT}").exists():
        write(target)
    if not (target := HERE / f"redis-{redis_state.FORMAT}").exists():
        with tempfile.TemporaryDirectory() as home, closing(RedisServer("redis-server", Path(home))) as redis:
            write(target, CRAWL_BACKEND="redis", REDIS_URL=redis.start().url)
            (target / "redis.json").write_text(json.dumps(dump(redis.client()), indent=1) + "\n")
