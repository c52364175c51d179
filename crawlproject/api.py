"""Runs a crawl from Python. Each runs in a child process, since Scrapy's reactor starts once and owns its thread."""

from __future__ import annotations

import json
import os
import re
import secrets
import signal
import subprocess
import sys
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import timedelta
from ipaddress import IPv4Network, IPv6Network
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crawlproject.model import CrawlError

if TYPE_CHECKING:
    from crawlproject.results import CrawlResults

    Patterns = str | re.Pattern[str] | Iterable[str | re.Pattern[str]]

LAST_LINES = 10  # of a child that has crashed
_INLINE_FLAGS = {re.ASCII: "a", re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x"}


def crawl(
    seeds: str | os.PathLike[str] | Iterable[str] = (),
    *,
    dir: str | os.PathLike[str] | None = None,
    max_pages: int | None = None,
    depth: int | None = None,
    scope: str | None = None,
    allow: Patterns | None = None,
    deny: Patterns | None = None,
    delay: float | None = None,
    strategy: str | type | None = None,
    render: str | None = None,
    workers: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> CrawlResults:
    """Crawl as ``crawlproject crawl`` does, and return the results. Close them, or use them in a ``with`` block.

    ``seeds`` is a URL, several, a file of them, or a TOML file. A ``dir`` that holds a crawl needs none, and is
    resumed. Progress goes to standard error. On Ctrl-C the crawl commits, and then ``KeyboardInterrupt`` is raised.

    Raise :class:`CrawlError` if the crawl cannot start, fails, or ends incomplete. :func:`open_crawl` then reads
    what it has fetched from the error's ``folder``, and a call with that ``dir`` goes on.
    """
    named = {
        "CRAWL_DIR": dir,
        "CRAWL_MAX_PAGES": max_pages,
        "DEPTH_LIMIT": depth,
        "CRAWL_SCOPE": scope,
        "CRAWL_ALLOW": allow,
        "CRAWL_DENY": deny,
        "DOWNLOAD_DELAY": delay,
        "CRAWL_STRATEGY": strategy,
        "CRAWL_RENDER": render,
        "CRAWL_WORKERS": workers,
    }
    return _run("crawl", [seeds] if isinstance(seeds, str | os.PathLike) else seeds, settings, named)


def refresh(
    dir: str | os.PathLike[str],
    *,
    max_pages: int | None = None,
    workers: int | None = None,
    settings: Mapping[str, Any] | None = None,
) -> CrawlResults:
    """Visit a folder's pages again, with the settings that it remembers, and return the results.

    ``dir`` may also be a TOML file. The other arguments hold for this call only. It ends as :func:`crawl` does.
    """
    return _run("refresh", [dir], settings, {"CRAWL_MAX_PAGES": max_pages, "CRAWL_WORKERS": workers})


def _run(verb: str, sources: Iterable[Any], settings: Mapping[str, Any] | None, named: dict[str, Any]) -> CrawlResults:
    from crawlproject.results import open_crawl

    given = {**(settings or {}), **{name: value for name, value in named.items() if value is not None}}
    words = [os.fspath(source) if isinstance(source, os.PathLike) else str(source) for source in sources]
    plain = {name: _plain(name, value) for name, value in given.items()}
    outcome = _Child({"verb": verb, "sources": words, "settings": plain}).wait()
    if outcome["status"]:
        error = CrawlError(outcome["report"] or f"The crawl ended with the status {outcome['status']}.")
        if folder := outcome["folder"]:
            error.folder = folder
            error.add_note(f"crawlproject.open_crawl({folder!r}) reads what has been fetched.")
        raise error
    return open_crawl(outcome["folder"])


def _plain(name: str, value: Any) -> Any:
    """Return the value of the setting ``name`` as JSON data that means the same."""
    if value is None or isinstance(value, str | bool):
        return value
    if isinstance(value, Real):
        return int(value) if isinstance(value, Integral) else float(value)
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, IPv4Network | IPv6Network):
        return str(value)
    if isinstance(value, bytes):
        return value.decode("latin-1")
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, re.Pattern):
        flags = "".join(letter for flag, letter in _INLINE_FLAGS.items() if value.flags & flag)
        return f"(?{flags}){value.pattern}" if flags else value.pattern
    if hasattr(value, "__qualname__") and callable(value):
        return _dotted_path(name, value)
    if isinstance(value, Mapping):
        return {_plain(name, key): _plain(name, item) for key, item in value.items()}
    if isinstance(value, Iterable):
        return [_plain(name, item) for item in value]
    raise CrawlError(f"{name} holds a {type(value).__name__}, which cannot be passed to the crawl's process.")


def _dotted_path(name: str, code: Any) -> str:
    module, own_name = code.__module__, code.__qualname__
    if module == "__main__" or getattr(sys.modules.get(module), own_name, None) is not code:
        raise CrawlError(
            f"{name} holds {own_name}, which the crawl's process cannot import. "
            "Define it at the top level of a module, and not in the script or notebook itself."
        )
    return f"{module}.{own_name}"


class _Child:
    """The process of one crawl. ``cli/child.py`` is its other end."""

    def __init__(self, job: dict[str, Any]) -> None:
        self._marker = secrets.token_hex(16)
        self._order = json.dumps({"job": job, "parent": os.getpid(), "marker": self._marker}).encode()
        self._outcome: dict[str, Any] | None = None
        self._last_lines = deque[str](maxlen=LAST_LINES)
        path = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "crawlproject.cli.child"],
            stdin=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": path, "PYTHONIOENCODING": "utf-8"},
            start_new_session=True,  # else a Ctrl-C would reach it twice, and Scrapy takes two for "stop at once"
        )

    def wait(self) -> dict[str, Any]:
        """Show the child's messages until it ends, and return its outcome."""
        with self._process as process:
            assert process.stdin
            try:
                with suppress(BrokenPipeError), process.stdin:  # it has crashed, and says why
                    process.stdin.write(self._order)
                self._relay()
            except BaseException:
                self._stop()
                raise
        if self._outcome is None:
            status = process.returncode
            how = f"was killed by signal {-status}" if status < 0 else f"ended with the status {status}"
            raise CrawlError(f"The crawl's process {how}.\n{''.join(self._last_lines)}".strip())
        return self._outcome

    def _relay(self) -> None:
        assert self._process.stderr
        for line in self._process.stderr:
            text, marker, outcome = line.decode(errors="replace").partition(self._marker)
            if marker:
                self._outcome = json.loads(outcome)
            self._last_lines.append(text)
            with suppress(AttributeError, OSError, ValueError):  # there may be no standard error, or a closed one
                sys.stderr.write(text)
                sys.stderr.flush()

    def _stop(self) -> None:
        """Have the child commit and end. A second Ctrl-C kills it, which loses only the last moment's work."""
        try:
            self._process.send_signal(signal.SIGTERM if sys.platform == "win32" else signal.SIGINT)
            self._relay()
        except BaseException:
            self._process.kill()
            raise
        finally:
            self._process.wait()
