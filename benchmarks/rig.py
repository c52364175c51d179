"""Servers and timed processes for the benchmarks. The tests' stub resolver keeps every crawl on this machine."""

import os
import resource
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from benchmarks import labelled_pages
from benchmarks.sites import real
from tests.support.crawls import ROOT, Crawls, Run, environment
from tests.support.nginx import Nginx
from tests.support.redis import RedisServer
from tests.support.server import Server

MANUALS = {"light": "postgresql-doc-15", "link-heavy": "python3.11-doc"}


def need(program: str, package: str) -> str:
    if found := shutil.which(program) or shutil.which(program, path="/usr/sbin"):
        return found
    raise SystemExit(f"This needs: apt-get install {package}")


def manual(kind: str) -> Path:
    """Return the folder of one of the ``MANUALS``."""
    package = MANUALS[kind]
    folder = Path("/usr/share/doc", package.removesuffix("-doc"), "html")
    if not folder.is_dir():
        raise SystemExit(f"This needs: apt-get install {package}")
    return folder


def data() -> Path:
    """Return the folder of public test data."""
    folder = Path(os.environ.get("CRAWL_TEST_DATA") or ROOT.parent / "shared" / "data")
    if not folder.is_dir():
        raise SystemExit(f"This needs the public test data, which is not in {folder}. Set CRAWL_TEST_DATA.")
    return folder


@contextmanager
def crawls() -> Iterator[Crawls]:
    with tempfile.TemporaryDirectory() as base, closing(Crawls(Path(base))) as made:
        made.fresh = True
        yield made


@contextmanager
def nginx(folder: Path | str, directives: str = "") -> Iterator[Nginx]:
    with (
        tempfile.TemporaryDirectory() as home,
        closing(Nginx(need("nginx", "nginx-light"), Path(home), folder, directives)) as made,
    ):
        yield made.start()


@contextmanager
def real_site(every: int = 4) -> Iterator[Nginx]:
    """Serve one in ``every`` of the real pages as one site, whose seed is ``/index.html``."""
    pages = list(labelled_pages.read(data(), every))
    with tempfile.TemporaryDirectory() as folder, nginx(folder, real.DIRECTIVES) as site:
        real.write(pages, site.folder, site.url(""))
        yield site


#: The workloads: ``with SITES[name]() as site``.
SITES = {"light": lambda: nginx(manual("light")), "link-heavy": lambda: nginx(manual("link-heavy")), "real": real_site}


@contextmanager
def redis() -> Iterator[RedisServer]:
    program, durable = need("redis-server", "redis-server"), ("--appendonly", "yes", "--appendfsync", "always")
    with tempfile.TemporaryDirectory() as home, closing(RedisServer(program, Path(home), durable)) as made:
        yield made.start()


@contextmanager
def serving(routes) -> Iterator[Server]:
    with closing(Server(routes)) as server:
        server.start()
        yield server


def cpu_seconds(*runs: Run) -> float:
    """Wait for processes, and return the CPU time that they took."""
    before = _children_cpu()
    for run in runs:
        if run.wait(3600).status:
            raise SystemExit(f"A crawl failed: {run}")
    return _children_cpu() - before


def cpu_seconds_of(*command, succeeds=(0,)) -> float:
    """Run any program in an empty folder. The stub resolver holds only for what Python itself connects to."""
    with tempfile.TemporaryDirectory() as folder:
        before = _children_cpu()
        env = environment(Path(folder))
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, timeout=3600)
        if done.returncode not in succeeds:
            raise SystemExit(f"{command[0]} ended with status {done.returncode}: {done.stderr[-3000:]}")
        return _children_cpu() - before


def redis_cpu(server: RedisServer) -> float:
    return sum(seconds for name, seconds in server.client().info("cpu").items() if "main_thread" not in name)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
