"""Fixtures for the tests that step frontiers by hand."""

import shutil
from contextlib import closing

import pytest

from crawlproject.distributed.inlinks import Inlinks
from crawlproject.distributed.outbox import Outbox, Writes
from crawlproject.distributed.server import Server
from crawlproject.frontier.edge_cache import EdgeCache
from crawlproject.frontier.index import KeyIndex
from crawlproject.frontier.queue import Queue
from crawlproject.frontier.queues import Queues
from crawlproject.frontier.table import UrlTable
from crawlproject.storage.sqlite import SqliteStore
from tests.conftest import need
from tests.support.redis import RedisServer


@pytest.fixture(scope="module")
def redis(tmp_path_factory):
    """A client of a server that a module's tests share, each with a crawl of another name."""
    program = need(shutil.which("redis-server"), "redis-server")
    with closing(RedisServer(program, tmp_path_factory.mktemp("redis"))) as server:
        yield server.start().client()


@pytest.fixture(params=["embedded", "redis"])
def backend(request):
    return request.getfixturevalue("redis") if request.param == "redis" else None


@pytest.fixture(params=["tiny buffers", "real buffers"])
def buffers(request, monkeypatch):
    """Small graphs take the paths of huge ones when every buffer is absurdly small."""
    if request.param == "tiny buffers":
        monkeypatch.setattr(KeyIndex, "MIN_SLOTS", 32)
        monkeypatch.setattr(KeyIndex, "CHUNK", 7)
        monkeypatch.setattr(Queues, "CHUNK", 17)
        monkeypatch.setattr(SqliteStore, "TRIM_BYTES", 1000)
        monkeypatch.setattr(Queue, "MIN_FRONT", 1)
        monkeypatch.setattr(Queue, "MAX_FRONT", 2)
        monkeypatch.setattr(Queue, "CHUNK", 19)
        monkeypatch.setattr(SqliteStore, "EDGE_BYTES", 100)
        monkeypatch.setattr(UrlTable, "SWEEP_ROWS", 11)
        monkeypatch.setattr(SqliteStore, "EDGE_ROWS", 13)
        monkeypatch.setattr(EdgeCache, "MEMORY_BYTES", 500)
        monkeypatch.setattr(Outbox, "ENTRY_ROWS", 5)
        monkeypatch.setattr(Writes, "MAX_ARGUMENTS", 4)
        monkeypatch.setattr(Server, "CHUNK", 3)
        monkeypatch.setattr(Inlinks, "CHUNK", 3)
