"""The script in docs/how-to/index-feed.md keeps a real PostgreSQL in step."""

from contextlib import closing

import psycopg
import pytest

from crawlproject import open_crawl
from tests.conftest import need
from tests.support import Reply, page
from tests.support.examples import saved_file
from tests.support.postgresql import PostgreSQL, find_programs
from tests.support.server import prose

SCRIPT = saved_file("how-to/index-feed.md", "sync.py")


@pytest.fixture
def postgresql():
    with closing(PostgreSQL(need(find_programs(), "postgresql"))) as server:
        yield server.start()


def article(name, middle="as it was"):
    sections = [f"<h2>Part {n}</h2>{prose((name, n))}" for n in range(3)]
    sections[1] += f"<p>The middle is {middle}.</p>"
    return page(title=name, text=f"<main><h1>{name}</h1>{''.join(sections)}</main>")


@pytest.mark.slow
def test_the_table_follows_the_site_and_keeps_its_embeddings(crawl, serve, postgresql, monkeypatch):
    names = ["edited", "gone", "denied", "same"]
    server = serve({"/": page(*names), **{f"/{name}": article(name) for name in names}})
    monkeypatch.setattr("sys.argv", ["sync.py", str(crawl.folder), postgresql.url])

    def sync():
        exec(SCRIPT, {"__name__": "__main__"})

    with psycopg.connect(postgresql.url, autocommit=True) as db:

        def table():
            return set(db.execute("SELECT id, url, body FROM chunks"))

        assert crawl(server.url()).status == 0
        sync()
        before = table()
        assert {url for _, url, _ in before} == {server.url(f"/{name}") for name in ["", *names]}
        db.execute("UPDATE chunks SET embedding = '{1}'")

        server.routes |= {"/edited": article("edited", "oolong; DROP TABLE chunks"), "/gone": Reply(404)}
        assert crawl(CRAWL_MODE="refresh", CRAWL_DENY="/denied").status == 0
        db.execute("ALTER TABLE chunks ADD CONSTRAINT outage CHECK (body NOT LIKE '%oolong%')")
        with pytest.raises(psycopg.errors.CheckViolation):
            sync()
        assert table() == before
        db.execute("ALTER TABLE chunks DROP CONSTRAINT outage")
        sync()

        with open_crawl(crawl.folder) as results:
            assert table() == {(one.id, one.url, one.text) for one in results.chunks(1500, text="markdown")}
        assert {url for _, url, _ in table()} == {server.url(path) for path in ("/", "/edited", "/same")}
        to_embed = db.execute("SELECT url, headings FROM chunks WHERE embedding IS NULL").fetchall()
        assert to_embed == [(server.url("/edited"), ["edited", "Part 1"])]
        found = db.execute("SELECT url FROM chunks WHERE words @@ websearch_to_tsquery('simple', 'oolong')")
        assert found.fetchall() == [(server.url("/edited"),)]
