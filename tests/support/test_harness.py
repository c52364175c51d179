"""The places where the harness could make other tests pass for the wrong reason."""

import errno
import json
import os
import signal
import socket
import time
from http.client import HTTPConnection, IncompleteRead
from pathlib import Path
from types import SimpleNamespace

import pytest
import redis
import scrapy

from tests.support import DROP, Reply, endless, page, site, static
from tests.support.offline import sitecustomize


class Follower(scrapy.Spider):
    async def start(self):
        for url in self.seeds.split(","):
            yield scrapy.Request(url)

    def parse(self, response):
        yield {"url": response.url}
        yield from response.follow_all(css="a")


def get(connection, path, headers=None):
    connection.request("GET", path, headers=headers or {})
    return connection.getresponse()


def test_the_record_has_raw_paths_and_true_gaps(serve):
    server = serve({"//a%26b?x": Reply(body="slow", delay=0.2)})
    connection = HTTPConnection(server.host, server.port)
    assert get(connection, "//a%26b?x").read() == b"slow"
    kept = connection.sock
    time.sleep(0.1)
    get(connection, "/robots.txt").read()
    assert connection.sock is kept
    assert [request.status for request in server.requests] == [200, 404]
    assert server.pages == ["//a%26b?x"]
    assert 0.1 <= server.gaps()[0] <= server.gaps(since="arrived")[0] - 0.2


def test_overlapping_requests_have_a_negative_gap(serve):
    server = serve({"/slow": Reply(delay=60)})
    first = HTTPConnection(server.host, server.port)
    first.request("GET", "/slow")
    while not server.requests:
        time.sleep(0.01)
    get(HTTPConnection(server.host, server.port), "/")
    assert server.gaps()[0] < 0


def test_faults_are_real(serve):
    server = serve({"/drop": DROP, "/cut": Reply(body=["half", DROP]), "/endless": endless()})
    with pytest.raises(ConnectionError):
        get(HTTPConnection(server.host, server.port), "/drop")
    with pytest.raises(IncompleteRead):
        get(HTTPConnection(server.host, server.port), "/cut").read()
    assert len(get(HTTPConnection(server.host, server.port), "/endless").read(100_000)) == 100_000

    kept = HTTPConnection(server.host, server.port)
    get(kept, "/").read()
    server.stop()
    for connection in (kept, HTTPConnection(server.host, server.port)):
        with pytest.raises(ConnectionError):
            get(connection, "/")
    server.start()
    assert get(HTTPConnection(server.host, server.port), "/").status == 404


def test_static_folders(serve, tmp_path):
    (tmp_path / "a b").mkdir()
    (tmp_path / "a b" / "index.html").write_text("inside")
    server = serve(static(tmp_path))
    assert get(HTTPConnection(server.host, server.port), "/a%20b").headers["Location"] == "/a%20b/"
    assert get(HTTPConnection(server.host, server.port), "/a%20b/?x").read() == b"inside"


@pytest.mark.parametrize("address", ["192.0.2.1", "::ffff:192.0.2.1", "2001:db8::1", "0.0.0.0"])
def test_the_guard_stops_before_the_socket(address):
    reached = []

    def connect(sock, address):
        reached.append(address)

    def connect_ex(sock, address):
        reached.append(address)

    no_socket = SimpleNamespace(family=socket.AF_INET)
    with pytest.raises(ConnectionRefusedError):
        sitecustomize.on_loopback(connect)(no_socket, (address, 80))
    assert sitecustomize.on_loopback(connect_ex)(no_socket, (address, 80)) == errno.ECONNREFUSED
    with pytest.raises(socket.gaierror):
        sitecustomize.on_loopback(connect)(no_socket, ("other.invalid", 80))
    sitecustomize.on_loopback(connect)(no_socket, ("a.test", 80))
    assert reached == [("127.0.0.1", 80)]


@pytest.mark.parametrize("fresh", [True, False])
def test_every_process_has_the_guard(crawl, fresh):
    crawl.fresh = fresh
    names = "s.getaddrinfo, s.gethostbyname, s.socket.connect, s.socket.connect_ex, s.socket.sendto"
    (crawl.cwd / "probe.py").write_text(f"import socket as s; print(*{{f.__module__ for f in ({names})}})")
    assert crawl.python("-m", "probe").output == "sitecustomize\n"


PROBE = """
import atexit, json, os, random, signal, sys, threading
import crawlproject, numpy

print(json.dumps({
    "own": [os.getpid(), hash("text"), random.random(), numpy.random.random()],
    "same": [
        __name__, sys.argv, [path for path in sys.path if "run-" not in path], os.getcwd(), os.environ["GIVEN"],
        sys.stdin.read(), sys.stdout.encoding, sorted(os.listdir("/proc/self/fd")),
        [str(signal.getsignal(number)) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGCHLD)],
        "twisted.internet.reactor" in sys.modules, crawlproject.__file__,
    ],
}))
atexit.register(print, "at exit", file=sys.stderr)
threading.Timer(0.05, print, ["thread"], {"file": sys.stderr}).start()
sys.exit(7)
"""


def test_a_forked_run_is_like_a_fresh_one_and_shares_no_randomness(crawl):
    (crawl.cwd / "probe.py").write_text(PROBE)
    crawl.env["GIVEN"] = "é"
    seen = []
    for fresh in (False, False, False, True):
        crawl.fresh = fresh
        run = crawl.python("-m", "probe", "a b")
        assert (run.status, run.output.splitlines()[:2]) == (7, ["thread", "at exit"]), run
        seen.append(json.loads(run.stdout))
        assert seen[-1]["own"][0] == run.process.pid
    assert [each["same"] for each in seen] == [seen[-1]["same"]] * 4
    pids, hashes, *draws = zip(*(each["own"] for each in seen), strict=True)
    assert all(len(set(values)) == 4 for values in (pids, *draws))
    assert hashes[0] != hashes[1] != hashes[2] or "PYTHONHASHSEED" in os.environ


def test_a_run_can_be_stopped_and_continued(serve, crawl):
    server = serve({"/": Reply(delay=60)})
    run = crawl.start(server.url(), spider=Follower).wait_until(lambda: server.pages)
    status = Path(f"/proc/{run.process.pid}/status")
    run.signal(signal.SIGSTOP).wait_until(lambda: "(stopped)" in status.read_text())
    assert run.status is None
    run.signal(signal.SIGCONT).wait_until(lambda: "(stopped)" not in status.read_text())
    assert run.signal(signal.SIGUSR1).wait().status == -signal.SIGUSR1


@pytest.mark.parametrize("reactor", [True, False])
def test_a_crawl_by_name_with_cookies_and_tls_tries_nothing_else(serve, crawl, reactor):
    routes = site(30)
    plain = serve(routes)
    cookie = Reply(headers={"Set-Cookie": "a=1; Domain=a.test"}, body=page("/next"))
    trusted = serve({"/": cookie, "/next": page()}, tls=["www.a.test"])
    untrusted = serve({"/": page()}, tls=True)
    crawl.trust(trusted)
    crawl.hosts |= {"mapped.invalid": plain.host, "gone.test": None}
    run = crawl(
        plain.url("/1", "gone.test"),
        plain.url("/", "mapped.invalid"),
        trusted.url("/", "www.a.test"),
        untrusted.url(),
        spider=Follower,
        TWISTED_REACTOR_ENABLED=reactor,
        DOWNLOAD_VERIFY_CERTIFICATES=True,
        RETRY_ENABLED=False,
    )
    assert (run.status, len(run.items)) == (0, 32), run.output
    assert sorted(plain.pages) == sorted(routes)
    assert trusted.requests[-1].headers["Cookie"] == "a=1"
    assert not untrusted.requests
    assert set(run.refused) == {"gone.test"}


def test_a_hang_or_an_early_end_fails_the_test(serve, crawl):
    server = serve({"/": Reply(delay=60)})
    run = crawl.start(server.url(), spider=Follower).wait_until(lambda: server.pages)
    with pytest.raises(pytest.fail.Exception, match="still running"):
        run.wait(timeout=0.1)
    assert run.status == -9
    with pytest.raises(pytest.fail.Exception, match="never held"):
        run.wait_until(lambda: False)


def test_redis_comes_back_with_its_port_and_files(redis_server):
    server, locked = redis_server("--appendonly", "yes"), redis_server("--requirepass", "secret")
    server.client().set("key", "kept")
    assert locked.client(password="secret").get("key") is None
    assert server.client().info()["process_id"] == server.pid
    server.kill()
    with pytest.raises(redis.ConnectionError):
        server.client().ping()
    server.start()
    with redis.from_url(server.url) as client:
        assert client.get("key") == b"kept"
    with pytest.raises(pytest.fail.Exception, match="no-such-option"):
        redis_server("--no-such-option", "1")


def test_nginx_serves_a_private_folder_and_logs_each_answer(nginx, tmp_path):
    tmp_path.chmod(0o700)
    (tmp_path / "index.html").write_text("inside")
    server = nginx(tmp_path, "location = /gone { return 410; }")
    assert (server.url("/a"), server.log) == (f"http://127.0.0.1:{server.port}/a", [])
    first = get(HTTPConnection(server.host, server.port), "/?a%20b")
    assert (first.read(), first.headers["Content-Type"]) == (b"inside", "text/html")
    get(HTTPConnection(server.host, server.port), "/", {"If-None-Match": first.headers["ETag"]})
    get(HTTPConnection(server.host, server.port), "/gone")
    assert server.log == [("GET", "/?a%20b", 200), ("GET", "/", 304), ("GET", "/gone", 410)]
