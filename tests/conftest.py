"""Fixtures and policy shared by every test."""

import fcntl
import gc
import os
import pickle
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import forks
from tests.support.apache import Apache
from tests.support.crawls import Crawls, environment
from tests.support.nginx import Nginx
from tests.support.redis import RedisServer
from tests.support.server import Server, make_certificate
from tests.support.squid import Squid

# The same examples on every run, however busy the machine is.
settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes ten seconds or more on a busy machine, so it is started first")
    # A shell starts a background job with Ctrl-C ignored, which the processes that tests interrupt would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if hasattr(config, "workerinput"):
        return
    # xdist would hand out the tests in long rows, and so all the slow ones to its first worker.
    config.option.maxschedchunk = 1
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # the workers already fill the cores
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # else each of them would compile the product and the tests anew
    if not os.environ.get("CRAWL_TEST_FRESH"):
        stack = ExitStack()
        config.add_cleanup(stack.close)
        os.environ["TEST_FORK_SERVERS"] = stack.enter_context(forks.servers(environment))


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: not item.get_closest_marker("slow"))


def pytest_collection_finish():
    gc.freeze()  # all that is loaded by now stays, so the collector need not walk it again and again
    gc.set_threshold(50_000)


def fail_skips_in_ci(report):
    """CI has all that the tests need, so a skip there is a test that silently stopped running."""
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"With CI=true no test may be skipped. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    with ExitStack() as stack:
        if isinstance(collector, pytest.Module):  # one worker compiles it, and the others wait for its byte code
            fcntl.flock(stack.enter_context(collector.path.open()), fcntl.LOCK_EX)
        return fail_skips_in_ci((yield))


@pytest.fixture(scope="session")
def data():
    """The folder of third-party test data: link graphs, robots.txt files, sitemaps and URL cases."""
    folder = os.environ.get("CRAWL_TEST_DATA")
    if not folder:
        pytest.skip("needs third-party test data: set CRAWL_TEST_DATA to its folder")
    if not Path(folder).is_dir():
        pytest.skip(f"CRAWL_TEST_DATA is {folder}, which is not a folder")
    return Path(folder).resolve()


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """once(build) calls build(folder) on the first worker that asks. Each gets a copy of the folder, and the result."""
    base = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        base = base.parent

    def once(build, name=""):
        name = f"{build.__module__}.{build.__name__}{name}"
        folder, result = base / name, base / f"{name}.pickle"
        with (base / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not result.exists():
                shutil.rmtree(folder, ignore_errors=True)  # what a failed try has left
                folder.mkdir()
                result.write_bytes(pickle.dumps(build(folder)))
        copy = shutil.copytree(folder, tmp_path_factory.mktemp("once"), dirs_exist_ok=True)
        return copy, pickle.loads(result.read_bytes())

    return once


@pytest.fixture
def serve(tmp_path_factory):
    """serve(routes) starts a Server. `tls` is True, or the host names that its certificate also covers."""
    servers = []

    def serve(routes, host="127.0.0.1", port=0, tls=False):
        certificate = None
        if tls:
            names = [host, "localhost", *([] if tls is True else tls)]
            certificate = make_certificate(tmp_path_factory.mktemp("tls") / "server.pem", names)
        server = Server(routes, host, port, certificate)
        servers.append(server)
        server.start()
        return server

    yield serve
    # Each server takes a moment to notice, which adds up over hundreds of hosts.
    with ThreadPoolExecutor(64) as pool:
        list(pool.map(Server.close, servers))
    if errors := [error for server in servers for error in server.errors]:
        raise ExceptionGroup("a route raised", errors)


@pytest.fixture
def crawl(tmp_path):
    """crawl(*seeds, **settings) runs a real crawl to its end; see Crawls."""
    crawls = Crawls(tmp_path)
    yield crawls
    crawls.close()


def need(found, package):
    if not found:
        pytest.skip(f"needs {package}: sudo apt-get install {package}")
    return found


def manual(folder, package):
    need(Path(folder, "index.html").is_file(), package)
    return Path(folder)


@pytest.fixture(scope="session")
def postgresql_doc():
    return manual("/usr/share/doc/postgresql-doc-15/html", "postgresql-doc-15")


@pytest.fixture(scope="session")
def python_doc():
    return manual("/usr/share/doc/python3.11/html", "python3.11-doc")


@pytest.fixture(scope="session")
def wget():
    """The program's path. It runs outside the crawls' guard: give it loopback addresses and --no-proxy."""
    return need(shutil.which("wget"), "wget")


@pytest.fixture(scope="session")
def chromium():
    """PLAYWRIGHT_LAUNCH_OPTIONS for the system's Chromium, which then finds only *.test and 127.0.0.*."""
    rules = "MAP *.test 127.0.0.1, MAP localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.*"
    return {
        "executable_path": need(shutil.which("chromium"), "chromium"),
        "args": [f"--host-resolver-rules={rules}", "--no-proxy-server", "--disable-quic", "--disable-gpu"],
    }


@pytest.fixture
def redis_server(tmp_path_factory):
    """redis_server(*args) starts a RedisServer, with these added to its command line."""
    program = need(shutil.which("redis-server"), "redis-server")
    with ExitStack() as stack:

        def redis_server(*args):
            server = RedisServer(program, tmp_path_factory.mktemp("redis"), args)
            return stack.enter_context(closing(server)).start()

        yield redis_server


@pytest.fixture
def nginx(tmp_path_factory):
    """nginx(folder, directives="") starts an Nginx that serves the folder."""
    program = need(shutil.which("nginx") or shutil.which("/usr/sbin/nginx"), "nginx-light")
    with ExitStack() as stack:

        def nginx(folder, directives=""):
            server = Nginx(program, tmp_path_factory.mktemp("nginx"), folder, directives)
            return stack.enter_context(closing(server)).start()

        yield nginx


@pytest.fixture
def apache():
    """apache(directives="") starts an Apache that serves its own `folder`."""
    program = need(shutil.which("/usr/sbin/apache2"), "apache2-bin")
    with ExitStack() as stack:
        yield lambda directives="": stack.enter_context(closing(Apache(program, directives))).start()


@pytest.fixture
def squid():
    """squid(*servers) starts a Squid that forwards to these servers, and to nothing else."""
    program = need(shutil.which("squid") or shutil.which("/usr/sbin/squid"), "squid")
    with ExitStack() as stack:
        yield lambda *servers: stack.enter_context(closing(Squid(program, servers))).start()
