"""Real crawls, each in a process of its own that cannot leave this machine."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support.forks import Fork

ROOT = Path(__file__).parents[2]
OFFLINE = Path(__file__).parent / "offline"
TIMEOUT = 90


class Run:
    """One process, running or ended. Its repr ends with its output, so a failed assert shows that."""

    def __init__(self, process, files, folder):
        self.process = process
        self.folder = folder
        self._files = files

    def __repr__(self):
        return f"<Run with status {self.status}: {self.output[-3000:]}>"

    @property
    def status(self):
        """The exit status: None while running, and minus the signal's number if killed."""
        return self.process.poll()

    @property
    def stdout(self):
        return self._read("stdout")

    @property
    def output(self):
        """Standard error, then standard output."""
        return self._read("stderr") + self.stdout

    @property
    def items(self):
        """This run's feed. Only a process that is running or was killed may leave half a line."""
        ended_cleanly = self.status is not None and self.status >= 0
        *lines, rest = self._read("items.jsonl").split("\n")
        assert not (rest and ended_cleanly), f"the feed ends in half a line: {rest!r}"
        return [json.loads(line) for line in lines]

    @property
    def refused(self):
        """The names and addresses that the process tried and was denied."""
        return self._read("refused").split()

    def wait(self, timeout=TIMEOUT):
        try:
            self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            pytest.fail(f"still running after {timeout} s:\n{self.output[-5000:]}")
        return self

    def wait_until(self, condition, timeout=TIMEOUT):
        """Return once condition() is true; fail if the process ends or the time runs out first."""
        deadline = time.monotonic() + timeout
        while True:
            over = self.status is not None or time.monotonic() > deadline
            started = time.thread_time()
            if condition():
                return self
            if over:
                pytest.fail(f"the condition never held (exit status {self.status}):\n{self.output[-5000:]}")
            time.sleep(0.005 + 10 * (time.thread_time() - started))  # a condition may read a whole feed

    def signal(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self

    def kill(self):
        """kill -9, and wait for the end."""
        self.process.kill()
        self.process.wait()
        return self

    def _read(self, name):
        file = self._files / name
        return file.read_text("utf-8", errors="replace") if file.exists() else ""


class Crawls:
    """Runs crawls from one working folder. They share `folder` as CRAWL_DIR, so a second one resumes.

    Under pytest, a `python -m` is forked from a warm interpreter (see forks.py). It gets a new one if `fresh` is set,
    or if `env` has a PYTHON* variable. Set `fresh` to test start-up, or a variable that a library reads on import.
    """

    def __init__(self, base):
        self.cwd = base / "cwd"
        self.cwd.mkdir(parents=True)
        self.folder = base / "crawl"
        self.hosts = {}  # name -> address, several, or None for a name that doesn't resolve
        self.env = {}
        self.fresh = False
        self.runs = []
        self._base = base

    def __call__(self, *seeds, timeout=TIMEOUT, **options):
        """Like start(), but wait for the end."""
        return self.start(*seeds, **options).wait(timeout)

    def start(self, *seeds, spider="web", addon=False, args=(), feed=True, **settings):
        """Start `scrapy crawl`, with `args` added to its command line. A setting of None drops our default.

        A spider's name runs in the ready project, with the settings as -s options. A class, from the top
        level of a module under tests/, runs in a project of its own, whose settings.py holds the settings;
        `addon` adds our add-on and CRAWL_DIR to them. Without `feed` there is no -o, which would replace FEEDS.
        """
        files = self._new_files()
        ours = {"CRAWL_DIR": self.folder, "DOWNLOAD_DELAY": 0, "CRAWL_DELAY_FACTOR": 0}
        options = ["-o", files / "items.jsonl", *args] if feed else [*args]
        if seeds:
            options += ["-a", "seeds=" + ",".join(map(str, seeds))]
        if isinstance(spider, str):
            settings = _present(ours | settings)
            for name, value in settings.items():
                options += ["-s", f"{name}={_option(value)}"]
            project = "crawlproject.settings"
        else:
            added = {"ADDONS": {"crawlproject.Addon": 100}, "CRAWL_DIR": self.folder} if addon else {}
            settings = _present(added | settings)
            project, spider = _write_project(files, spider, settings)
        folder = self.cwd / settings["CRAWL_DIR"] if "CRAWL_DIR" in settings else None
        return self._spawn(["-m", "scrapy", "crawl", spider, *options], files, project, folder)

    def scrapy(self, *args, timeout=TIMEOUT):
        """Run any scrapy command in the ready project, with nothing added."""
        return self._spawn(["-m", "scrapy", *args], self._new_files(), "crawlproject.settings").wait(timeout)

    def console(self, *args):
        """Start the `crawlproject` command, with nothing added."""
        return self.start_python("-m", "crawlproject", *args)

    def start_python(self, *args):
        return self._spawn(args, self._new_files())

    def python(self, *args, timeout=TIMEOUT):
        """Run Python outside any project."""
        return self._spawn(args, self._new_files()).wait(timeout)

    def trust(self, server):
        """Make later runs accept this TLS server's certificate."""
        bundle = self._base / "trusted.pem"
        with bundle.open("ab") as file:
            file.write(server.certificate.read_bytes())
        self.env["SSL_CERT_FILE"] = str(bundle)

    def close(self):
        for run in self.runs:
            run.kill()
            if isinstance(run.process, Fork):
                run.process.close()

    def _new_files(self):
        files = self._base / f"run-{len(self.runs) + 1}"
        files.mkdir()
        return files

    def _spawn(self, args, files, project=None, folder=None):
        args = list(map(str, args))
        env = environment(self._base) | {
            "PYTHONPATH": os.pathsep.join(map(str, (OFFLINE, ROOT, files))),
            "TEST_HOSTS": json.dumps(self.hosts),
            "TEST_REFUSED": str(files / "refused"),
        }
        if project:
            env["SCRAPY_SETTINGS_MODULE"] = project
        env |= self.env
        servers = os.environ.get("TEST_FORK_SERVERS")
        fresh = self.fresh or args[0] != "-m" or any(name.startswith("PYTHON") for name in self.env)
        with (files / "stdout").open("wb") as stdout, (files / "stderr").open("wb") as stderr:
            if servers and not fresh:
                process = Fork(servers, len(self.runs), args, self.cwd, env, stdout.name, stderr.name)
            else:
                streams = {"stdin": subprocess.DEVNULL, "stdout": stdout, "stderr": stderr}
                process = subprocess.Popen([sys.executable, *args], cwd=self.cwd, env=env, **streams)
        run = Run(process, files, folder)
        self.runs.append(run)
        return run


def environment(scratch):
    """What every guarded interpreter starts with."""
    # A proxy on loopback would carry traffic past the guard.
    env = {k: v for k, v in os.environ.items() if not k.lower().endswith("_proxy") and "SCRAPY" not in k}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # else each process would compile the product anew
    return env | {
        "PYTHONPATH": str(OFFLINE),
        "PYTHONUNBUFFERED": "1",
        "OPENBLAS_NUM_THREADS": "1",  # a process with threads is not safe to fork
        "TLDEXTRACT_CACHE": str(scratch / "tldextract"),
        "XDG_STATE_HOME": str(scratch / "state"),
    }


def _present(settings):
    return {k: str(v) if isinstance(v, Path) else v for k, v in settings.items() if v is not None}


def _option(value):
    if isinstance(value, dict):
        return json.dumps(value)
    return ",".join(map(str, value)) if isinstance(value, list | tuple) else value


def _write_project(folder, spider, settings):
    """Write a project with only this spider, and return its settings module and the spider's name."""
    name = getattr(spider, "name", None) or "other"
    defaults = {
        "SPIDER_MODULES": ["other_spiders"],
        "TELNETCONSOLE_ENABLED": False,
        "REMOTE_CONTROL_ENABLED": False,
        "LOG_LEVEL": "INFO",
    }
    lines = [f"{key} = {value!r}\n" for key, value in (defaults | settings).items()]
    if "crawlproject" not in "".join(lines):  # plain Scrapy, whose cookies would download the Public Suffix List
        lines.append("from scrapy.downloadermiddlewares import cookies\ncookies._split_domain.suffix_list_urls = ()\n")
    (folder / "other_settings.py").write_text("".join(lines), "utf-8")
    # Scrapy loads only the spiders that a module itself defines.
    (folder / "other_spiders.py").write_text(
        f"import {spider.__module__} as module\n"
        f"class {spider.__name__}(module.{spider.__qualname__}):\n"
        f"    name = {name!r}\n",
        "utf-8",
    )
    return "other_settings", name
