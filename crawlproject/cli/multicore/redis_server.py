"""Runs a ``redis-server`` for one folder's workers. It has no port, and only this user can reach its socket."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable
from contextlib import closing, suppress
from multiprocessing import parent_process
from multiprocessing.connection import Connection, wait
from pathlib import Path
from urllib.parse import quote

import redis
from filelock import FileLock, Timeout
from redis.backoff import NoBackoff
from redis.retry import Retry

from crawlproject.cli.multicore.children import Child
from crawlproject.distributed.server import INFIX
from crawlproject.formats.printing import one_line
from crawlproject.model import CrawlError
from crawlproject.processes import die_with_starter
from crawlproject.storage import private_redis

PROGRAMS = ("redis-server", "valkey-server")
MAX_SOCKET_PATH = 100  # bytes; sun_path has 104 on macOS, and 108 on Linux
LOCK_SECONDS = 10.0
MAX_OUTPUT = 600

_CONFIG = {
    "port": "0",
    "unixsocketperm": "700",
    "save": "",
    "appendonly": "yes",
    "appendfsync": "always",
    "appenddirname": private_redis.LOG,
    "aof-use-rdb-preamble": "no",  # plain commands, which other versions of Redis, and Valkey, can read
    "maxmemory-policy": "noeviction",
    "loglevel": "warning",
}
# A server replays its files as commands, and a folder may come from a stranger.
_DISABLED = ("ACL", "CONFIG", "DEBUG", "MIGRATE", "MODULE", "REPLICAOF", "SLAVEOF")


def find_program() -> str:
    for name in PROGRAMS:
        if found := shutil.which(name):
            return str(Path(found).absolute())
    raise CrawlError(
        "Workers share a crawl through Redis, and there is no redis-server on the PATH. Install version 7 or newer, "
        "with `sudo apt install redis-server`, `sudo dnf install valkey`, `brew install redis` or "
        "`conda install -c conda-forge redis-server`. It need not be running. "
        "For a new crawl you can instead name a server of your own, with -s REDIS_URL=redis://HOST:6379/0."
    )


class PrivateRedis:
    """The server, under a process that ends it and removes its socket, even if the command is killed."""

    def __init__(self, program: str, home: Path) -> None:
        self._home = home
        self._socket = _new_socket()
        self.url = f"unix://{quote(os.fsencode(self._socket))}"
        self.keeper = Child(_keep, program, home.absolute(), self._socket)

    def wait_until_ready(self, is_stopping: Callable[[], bool]) -> None:
        """Wait for the server to load its files, and have it forget the workers of a command that was killed."""
        client = redis.Redis(unix_socket_path=str(self._socket), retry=Retry(NoBackoff(), 0))
        with closing(client):
            while not is_stopping():
                if self.keeper.connection.poll():
                    raise CrawlError(self.failure())
                try:
                    # Else their leases would hold up the new ones, and bind them to their budgets.
                    for key in client.scan_iter(f"*{INFIX}workers", count=10_000):
                        client.delete(key)
                    return
                except redis.ConnectionError:
                    time.sleep(0.01)
                except redis.RedisError as error:
                    raise CrawlError(f"The Redis of {self._home.parent} answers with an error: {error}") from None

    def failure(self) -> str:
        """Return why the server has ended by itself."""
        try:
            how = self.keeper.connection.recv()
        except (EOFError, OSError):
            how = "was killed."
        return one_line(f"The redis-server that keeps its files in {self._home} {how}")

    def close(self) -> None:
        self.keeper.send(None)
        self.keeper.join()
        shutil.rmtree(self._socket.parent, ignore_errors=True)  # in case the keeper was killed


def _new_socket() -> Path:
    """Return a short path in a new folder that only this user may enter."""
    base = tempfile.gettempdir()
    if len(os.fsencode(base)) + len("/crawl-12345678/redis") > MAX_SOCKET_PATH:
        base = "/tmp"
    try:
        return Path(tempfile.mkdtemp(prefix="crawl-", dir=base), "redis")
    except OSError as error:
        raise CrawlError(f"Cannot make a folder for Redis's socket: {error}. Set TMPDIR to a short path.") from None


def _keep(connection: Connection, program: str, home: Path, socket: Path) -> None:
    """Run the server until the command says so or has gone. If the server ends first, tell the command how."""
    os.setsid()  # the workers need the server for their last commits, so it must not hear the terminal's signals
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    try:
        with FileLock(home / "lock", timeout=LOCK_SECONDS):  # the server of a killed command may still be ending
            how = _serve(connection, _command(program, socket), home)
    except Timeout:
        how = "is running already."
    except OSError as error:
        how = f"cannot be started: {error}."
    finally:
        shutil.rmtree(socket.parent, ignore_errors=True)
    with suppress(OSError):
        connection.send(how)


def _command(program: str, socket: Path) -> list[str]:
    words = [program, "--unixsocket", str(socket)]
    for name, value in _CONFIG.items():
        words += [f"--{name}", value]
    for name in _DISABLED:
        words += ["--rename-command", name, ""]
    return words


def _serve(connection: Connection, command: list[str], home: Path) -> str:
    """Run the server, and return how it has ended."""
    parent, output = parent_process(), b""
    assert parent is not None
    streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=home, preexec_fn=die_with_starter, **streams) as server:  # type: ignore[call-overload]
        log = server.stdout.fileno()
        try:
            while wait([log, connection, parent.sentinel]) == [log] and (more := os.read(log, 1 << 16)):
                output = (output + more)[-MAX_OUTPUT:]
        finally:
            server.terminate()
    if server.returncode < 0:
        return f"was killed by signal {-server.returncode}."
    return f"has ended with the status {server.returncode}. Its last words: {output.decode(errors='replace').strip()}"
