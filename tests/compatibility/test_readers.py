"""What an earlier release's reader left in a folder is not taken for a change, a duplicate or a difference."""

import itertools
import json
import shutil
import sqlite3
from contextlib import closing

from crawlproject import open_crawl
from strategies.duplicates.signatures import Signature
from strategies.revisit.changes import is_current
from tests.compatibility import stored
from tests.compatibility.stored import BLOG, HERE, HOME
from tests.duplicates import sites
from tests.duplicates.support import Crawl
from tests.support.server import Reply


def test_old_fingerprints_show_real_changes_and_no_others(serve, crawl, redis_server):
    """A worker without its archive has only fingerprints."""
    shutil.copytree(HERE / "redis-1", crawl.folder)
    redis = redis_server()
    stored.restore(redis.client(), json.loads((HERE / "redis-1/redis.json").read_text()))
    with closing(sqlite3.connect(crawl.folder / "worker-1/state.sqlite")) as db, db:
        db.execute("UPDATE copies SET payload = NULL")
        assert not any(is_current(row[0]) for row in db.execute("SELECT fingerprint FROM copies"))
        assert not any(Signature(*row[1:-1]).is_current for row in db.execute("SELECT * FROM signatures"))

    pages, tokens = stored.web(price=5), itertools.count()
    # To a fingerprint, more text looks just like a part of the page that the old reader had missed.
    varying = {f"{HOME}/": "", f"{BLOG}/": "<style-card>New</style-card>"}
    static = stored.proxy(pages)

    def route(request):
        if request.path not in varying:
            return static(request)
        return Reply(body=f"{pages[request.path]}{varying[request.path]}<!-- {next(tokens)} -->")

    crawl.env["http_proxy"] = serve(route).url("")

    def refresh():
        run = crawl(CRAWL_MODE="refresh", CRAWL_BACKEND="redis", REDIS_URL=redis.url, CRAWL_LEASE_SECONDS=2)
        assert run.status == 0, run
        changed = {item["url"] for item in run.items if item["change"] == "changed"}
        return changed, {url for url in pages if f"{url} was not compared" in run.output}

    assert refresh() == ({f"{HOME}/price"}, {f"{BLOG}/"})
    varying = dict.fromkeys(varying, "<style-card>Newer</style-card>")
    assert refresh() == (set(varying), set())
    with open_crawl(crawl.folder) as results:
        assert "Newer" in results.page(f"{BLOG}/").text


def test_old_signatures_refute_no_rule_and_make_no_duplicate(tmp_path):
    gallery = sites.Gallery(0)
    crawl = Crawl(gallery, path=tmp_path / "state.sqlite").run(30)
    crawl.frontier.commit(closing=True)
    crawl.store.close()
    with closing(sqlite3.connect(crawl.path)) as db, db:
        old = {url_id for (url_id,) in db.execute("SELECT url FROM signatures")}
        # As the first release wrote them. Half of them it would have read otherwise.
        db.execute("UPDATE signatures SET pictures = substr(pictures, 1, length(pictures) - 1)")
        db.execute("UPDATE signatures SET text = text - 1, pieces = pieces - 1 WHERE url % 2")
    crawl.open()
    crawl.run()

    assert len(set(map(gallery.content, crawl.fetched)) - {None}) == 40
    assert len(crawl.fetched) < 150
    assert all(any(f"?{name}=" in rule.text for rule in crawl.findings()) for name in gallery.options)
    assert old.isdisjoint(crawl.frontier.table.original.item(crawl.id(url)) - 1 for url in crawl.fetched[30:])
