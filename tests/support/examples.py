"""Follows a page of the manual as its reader would, from the first example to the last.

| Block | What is done with it |
|---|---|
| `sh` | Each command runs, and must succeed unless the next one is `echo $?` |
| `console` | The same for each `$` line, whose output must be the lines below it. `...` stands for any text |
| `python`, `toml` | One that opens with a comment such as `# sync.py` is appended to that file. Other Python runs |
"""

import re
import signal
import subprocess
from itertools import pairwise
from typing import NamedTuple

from tests.support.crawls import ROOT

MODULES = {"crawlproject": ["-m", "crawlproject"], "scrapy": ["-m", "scrapy"], "python3": []}
SHELL = "import os, sys; os.execvp('sh', ['sh', '-c', 'exec ' + sys.argv[1]])"

# Commands that go on in another terminal: what each prints once it is ready, and its status after Ctrl-C.
BACKGROUND = {
    "python3 -m demo.serve": ("Serving", 0),
    "crawlproject watch": ("Watching", 130),
    "redis-server": ("Ready to accept connections", 0),
}

TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d|(?<= in )[\d.]+ (s|min)\b")
PROGRESS = re.compile(r"^([\d,]+ pages?, .* queued.*|\w+ing: [\d,]+ of [\d,]+ .*)\n", re.M)  # only on a slow machine


class Example(NamedTuple):
    language: str
    code: str
    output: str | None = None


def blocks(text):
    """The language and the content of each fenced block."""
    return re.findall(r"^```(\w*)\n(.*?)^```", text, re.S | re.M)


def saved_file(page, name):
    """The content that a page of the docs gives for a file."""
    (code,) = [code for _, code in blocks((ROOT / "docs" / page).read_text()) if code.startswith(f"# {name}\n")]
    return code


def examples(text):
    """Each command and each block of code, in order."""
    for language, code in blocks(text):
        if language == "sh":
            yield from (
                Example("sh", line.partition(" # ")[0].strip()) for line in re.split(r"(?<!\\)\n", code.strip())
            )
        elif language == "console":
            assert code.startswith("$ "), code
            yield from (Example("sh", *part.split("\n", 1)) for part in re.split(r"^\$ ", code, flags=re.M)[1:])
        else:
            yield Example(language, code)


def shows(shown, output):
    """Whether this is the output that a page shows, apart from times and the widths of columns."""

    def plain(text):
        return "".join(" ".join(line.split()) + "\n" for line in TIME.sub("TIME", text).splitlines())

    pattern = re.sub(r"^(\\\.){3}\\\n", lambda _: r"(?:.*\n)*", re.escape(plain(shown)), flags=re.M)
    return re.fullmatch(pattern.replace(re.escape("..."), ".*"), plain(PROGRESS.sub("", output))) is not None


class Reader:
    """Runs examples in one folder. A test sets the scene through these attributes.

    `addresses` maps the page's addresses to the test's own. `events` is a queue of (command, function): the function is
    called before the next command that starts so. `options` are added to each command that fetches pages.
    """

    def __init__(self, crawl):
        self.crawl = crawl
        self.addresses = {}
        self.events = []
        self.options = []
        self._status = 0
        self._background = None

    def follow(self, steps):
        for example, following in pairwise([*steps, None]):
            if example.language == "sh":
                self._type(example)
                assert self._status == 0 or (following and following.code == "echo $?"), self.crawl.runs[-1]
            else:
                self._save_or_run(example)
        self.stop_background()
        assert self.events == []

    def output_of(self, command):
        """What the last command that had these words printed."""
        return [run for run in self.crawl.runs if command in " ".join(run.process.args)][-1].output

    def _localise(self, text):
        return re.sub("|".join(map(re.escape, self.addresses)) or "(?!)", lambda found: self.addresses[found[0]], text)

    def _save_or_run(self, example):
        named = re.match(r"# (\w+\.(py|toml))\n", example.code)
        assert named or example.language == "python", f"nothing runs this:\n{example.code}"
        with (self.crawl.cwd / (named[1] if named else "example.py")).open("a" if named else "w") as file:
            file.write(self._localise(example.code))
        if not named:
            run = self.crawl.python("-m", "example")
            assert run.status == 0, run

    def _type(self, example):
        if self.events and example.code.startswith(self.events[0][0]):
            self.events.pop(0)[1]()
        line = self._localise(example.code).replace("$?", str(self._status))
        self._status = 0
        if line.startswith("export "):
            self.crawl.env.update(word.split("=", 1) for word in self._words(line)[1:])
            return
        if background := next((how for start, how in BACKGROUND.items() if line.startswith(start)), None):
            self.stop_background()
            run = self._start(line)
            run.wait_until(lambda: background[0] in run.output)
            self._background = run, background[1]
        else:
            run = self._start(line).wait()
            self._status = run.status
        assert "Traceback" not in run.output and run.refused == [], run
        if example.output is not None:
            output = run.stdout + run.output.removesuffix(run.stdout)  # an answer comes before its totals
            assert shows(self._localise(example.output), output), f"$ {line}\n{example.output}\n{output}"

    def _start(self, line):
        if line.split()[0] not in MODULES:
            return self.crawl.start_python("-c", SHELL, line)
        program, *words = self._words(line)
        fetches = program == "crawlproject" and words[0] in ("crawl", "refresh", "watch", "check")
        return self.crawl.start_python(*MODULES[program], *words, *(self.options if fetches else []))

    def _words(self, line):
        """The line as the shell splits and expands it. Our own commands are then forked, which is much cheaper."""
        command = ["/bin/sh", "-c", f"printf '%s\\0' {line}"]
        return subprocess.check_output(command, cwd=self.crawl.cwd, env=self.crawl.env, text=True).split("\0")[:-1]

    def stop_background(self):
        if self._background:
            run, status = self._background
            assert run.signal(signal.SIGINT).wait().status == status, run
            self._background = None
