"""What a running crawl shows in a terminal, and in a log."""

import re

from tests.support import Reply, site

# Scrapy's process with a terminal of its own, whose bytes come out unchanged.
IN_TERMINAL = """
import os, pty, sys
os.environ |= {"TERM": "xterm", "SCRAPY_SETTINGS_MODULE": "crawlproject.settings"}
sys.exit(os.waitstatus_to_exitcode(pty.spawn([sys.executable, "-m", "scrapy", *sys.argv[1:]])))
"""


def test_a_terminal_has_one_line_that_is_redrawn_and_a_log_has_plain_ones(serve, crawl):
    server = serve(site(100))
    options = ["-sDOWNLOAD_DELAY=0.2", "-sCRAWL_MAX_PAGES=30", "--logfile", "log"]
    run = crawl.python("-c", IN_TERMINAL, "crawl", "web", "-a", f"seeds={server.url()}", *options)

    assert run.status == 0, run
    drawn = re.findall(r"([^\n]*)\x1b\[K", run.stdout)
    assert any(re.match(r"\d+ pages, [\d.]+ a second; \d+ queued; \d+ s left of the budget", line) for line in drawn)
    assert any("waiting for 127" in line for line in drawn)
    assert drawn[-1] == ""
    assert run.stdout.count("a second") == sum("a second" in line for line in drawn)
    log = (crawl.cwd / "log").read_text()
    assert re.search(r"INFO: \d+ pages, [\d.]+ a second; \d+ queued; \d+ s left of the budget", log)
    assert "\x1b" not in log


def test_a_paused_host_is_named(serve, crawl):
    server = serve({"/": Reply(429, {"Retry-After": "60"})})
    run = crawl.start(server.url())
    run.wait_until(lambda: re.search(r"queued; waiting for 127.0.0.1 \(\d+ s: it answered HTTP 429", run.output))
    assert "\x1b" not in run.output
