"""A pipeline that writes in bulk loses nothing."""

import resource

import pytest

from tests.delivery import support
from tests.delivery.support import run
from tests.support import Reply, site


def pipelines(*names):
    return {"ITEM_PIPELINES": {f"{support.__name__}.{name}": place for place, name in enumerate(names, 100)}}


def written(crawl, name):
    return sorted((crawl.cwd / f"{name}.txt").read_text().splitlines())


def expected(routes):
    return sorted(f"{path} Decimal('1.5')" for path in routes)


@pytest.mark.oldest
def test_a_pipeline_that_fails_to_close_gets_its_items_again(serve, crawl):
    routes = site(50)
    server, settings = serve(routes), pipelines("AtTheEnd", "OldStyle")
    (crawl.cwd / "down").touch()
    failed = run(crawl, server, CRAWL_MAX_PAGES=40, **settings)
    assert failed.status == 1, failed
    assert "80 items for tests.delivery.support.AtTheEnd" in failed.output
    assert "'finish_reason': 'crawl_error'" in failed.output
    (crawl.cwd / "down").unlink()
    assert run(crawl, server, STOP_AT=1, **settings).status == -9
    assert [run(crawl, server, **settings).status for _ in range(2)] == [0, 0], crawl.runs

    assert written(crawl, "AtTheEnd") == written(crawl, "OldStyle") == expected(routes)
    assert sum(len(one.items) for one in crawl.runs) == 2 * len(routes)


def test_a_pipeline_that_fails_to_close_on_a_full_disk_gets_its_items_again(serve, crawl):
    routes = site(90)

    def route(request):
        if len(server.pages) == 40 and len(crawl.runs) == 1:
            limit = (crawl.folder / "state.sqlite-wal").stat().st_size
            resource.prlimit(crawl.runs[0].process.pid, resource.RLIMIT_FSIZE, (limit, limit))
        return Reply(body=routes[request.path]) if request.path in routes else None

    server = serve(route)
    (crawl.cwd / "down").touch()
    assert "Cannot use the crawl folder" in run(crawl, server, **pipelines("AtTheEnd")).output
    (crawl.cwd / "down").unlink()
    assert run(crawl, server, **pipelines("AtTheEnd")).status == 0, crawl.runs
    assert sorted(set(written(crawl, "AtTheEnd"))) == expected(routes)
    assert not list(crawl.folder.glob("undelivered*"))


def test_a_pipeline_flushes_before_a_commit_and_can_stop_it(serve, crawl):
    routes = site(120)

    def route(request):
        if len(server.pages) == 85:
            (crawl.cwd / "down").touch()
        return Reply(body=routes[request.path]) if request.path in routes else None

    server = serve(route)
    assert run(crawl, server, STOP_AT=45, **pipelines("Bulk")).status == -9
    stopped = run(crawl, server, **pipelines("Bulk"))
    assert stopped.status == 1, stopped
    assert "AtTheEnd.write has stopped a commit: ConnectionError: the database is down." in stopped.output
    (crawl.cwd / "down").unlink()
    assert run(crawl, server, **pipelines("Bulk")).status == 0, crawl.runs
    assert sorted(set(written(crawl, "Bulk"))) == expected(routes)
