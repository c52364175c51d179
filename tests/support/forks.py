"""Starts `python -m ...` by forking an interpreter that has our code and its libraries loaded.

Importing them is most of what a small crawl costs.

Run as a script, this file is that interpreter: the fork server. For each connection it forks a watcher, which forks
the run and reports its id and then its exit status.
What depends on the order of imports needs a new interpreter: see `fresh` in crawls.py.
"""

import atexit
import gc
import json
import os
import pkgutil
import runpy
import select
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path

# Forks share their server's hash seed. A test's runs alternate between two servers, so that stored state or an order
# which depends on hash() still differs from one run to the next.
SERVERS = 2
ROOT = Path(__file__).parents[2]

# None of these may install a reactor or start a thread. Scrapy's default components are added to them.
PRELOAD = """
    scrapy.cmdline scrapy.dupefilters scrapy.exporters scrapy.logformatter scrapy.pqueues scrapy.robotstxt
    scrapy.squeues scrapy.statscollectors aiohttp.web concurrent.futures.thread
    ada_url filelock isal.isal_zlib numpy.random numpy.typing protego scipy.sparse.csgraph sqlite3 tldextract xxhash
"""
PACKAGES = ["scrapy.commands", "scrapy.core.downloader.handlers", "crawlproject", "strategies"]
PACKAGES += [f"crawlproject.commands.{name}" for name in ("_folder", "_results", "_simulate")]  # no __init__.py


@contextmanager
def servers(environment):
    """Run the servers, and give the folder of their sockets. environment(folder) is what they start with."""
    with tempfile.TemporaryDirectory(prefix="forks-") as name, ExitStack() as stack:
        folder = Path(name)
        for number in range(SERVERS):
            with socket.socket(socket.AF_UNIX) as listener, (folder / "log").open("ab") as log:
                listener.bind(str(folder / str(number)))
                listener.listen()
                server = subprocess.Popen(
                    [sys.executable, "-P", __file__, str(listener.fileno())],
                    env=environment(folder),
                    pass_fds=[listener.fileno()],
                    stdin=subprocess.PIPE,  # it ends when this closes, even if we are killed
                    stdout=log,
                    stderr=log,
                )
            stack.enter_context(server)
        yield name


class Fork:
    """A run, with the part of Popen's interface that tests use. Any thread may call it."""

    def __init__(self, folder, turn, args, cwd, env, stdout, stderr):
        self.args = args
        self.returncode = None
        self._watcher = socket.socket(socket.AF_UNIX)
        job = {"args": args, "cwd": str(cwd), "env": env, "stdio": [os.devnull, str(stdout), str(stderr)]}
        try:
            self._watcher.connect(str(Path(folder, str(turn % SERVERS))))
            self._watcher.sendall(json.dumps(job).encode() + b"\n")
            self.pid = int(self._watcher.recv(16))
        except (OSError, ValueError) as error:
            raise RuntimeError(f"the fork server failed:\n{Path(folder, 'log').read_text()}") from error

    def poll(self):
        with suppress(subprocess.TimeoutExpired):
            return self.wait(0)

    def wait(self, timeout=None):
        if self.returncode is None:
            poller = select.poll()
            poller.register(self._watcher, select.POLLIN)
            if not poller.poll(None if timeout is None else timeout * 1000):
                raise subprocess.TimeoutExpired(self.args, timeout)
            self.returncode = int(self._watcher.recv(16, socket.MSG_PEEK))  # left there for other threads
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)

    def close(self):
        self._watcher.close()


def preload():
    from scrapy.settings import default_settings as defaults

    kinds = "EXTENSIONS", "DOWNLOADER_MIDDLEWARES", "SPIDER_MIDDLEWARES"
    components = [path for kind in kinds for path in getattr(defaults, f"{kind}_BASE")]
    for name in PRELOAD.split() + [path.rpartition(".")[0] for path in components]:
        import_module(name)
    sys.path.insert(0, str(ROOT))
    for package in PACKAGES:
        import_package(package)
    sys.path.remove(str(ROOT))
    assert "twisted.internet.reactor" not in sys.modules
    assert len(list(Path("/proc/self/task").iterdir())) == 1, "a library has started a thread"
    gc.freeze()  # else each fork's collector would touch, and so copy, all of it


def import_package(name):
    """Import a module and all below it. One that fails is left to the run that needs it, which shows the error."""
    with suppress(Exception):
        for module in pkgutil.iter_modules(getattr(import_module(name), "__path__", [])):
            if module.name != "__main__":
                import_package(f"{name}.{module.name}")


def serve(listener):
    """Return a job in each run's own process. The server and the watchers never return."""
    loaded, watchers = False, set()
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        if not loaded:  # only now, since the selected tests may start no crawl
            preload()
            loaded = True
        with listener.accept()[0] as connection:
            if not (watcher := os.fork()):
                listener.close()
                return watch(connection)
        watchers = {pid for pid in watchers | {watcher} if not os.waitpid(pid, os.WNOHANG)[0]}
    os._exit(0)


def watch(connection):
    with connection.makefile("rb") as stream:
        job = json.loads(stream.readline())
    if not (pid := os.fork()):
        return job
    try:
        connection.sendall(b"%16d" % pid)
        # Unreaped until the test hangs up, the run keeps its id, so a late signal cannot reach a stranger.
        end = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        connection.sendall(b"%16d" % (end.si_status if end.si_code == os.CLD_EXITED else -end.si_status))
        connection.recv(1)
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
        os._exit(0)


def become(args, cwd, env, stdio):
    """Do what `python -m` would."""
    for number, file in enumerate(stdio):
        opened = os.open(file, os.O_WRONLY if number else os.O_RDONLY)
        os.dup2(opened, number)
        os.close(opened)
    os.chdir(cwd)
    ours = os.environ["PYTHONPATH"].split(os.pathsep)
    sys.path[:] = [cwd, *env["PYTHONPATH"].split(os.pathsep), *(path for path in sys.path if path not in ours)]
    os.environ.clear()
    os.environ.update(env)
    sys.modules["numpy.random"].seed()  # the standard library's generator does this by itself
    for name, loaded in list(sys.modules.items()):  # a worker tells from this whether it was started with the others
        if name.startswith("crawlproject") and "IMPORTED_AT" in vars(loaded):
            loaded.IMPORTED_AT = time.monotonic()
    _, module, *sys.argv[1:] = args
    runpy.run_module(module, run_name="__main__", alter_sys=True)


def main(listener):
    status = None

    @atexit.register  # first, so it runs after threads are joined and all other handlers have run
    def exit_without_unloading():
        """Taking the modules apart would touch, and so copy, all the memory that is shared with the server."""
        if isinstance(status, int):
            gc.collect()  # Twisted and asyncio report unhandled errors from __del__
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)

    try:
        become(**serve(listener))
        status = 0
    except SystemExit as end:
        status = end.code or 0
        raise


if __name__ == "__main__":
    main(socket.socket(fileno=int(sys.argv[1])))
