"""What `scrapy crawl` prints, writes and returns."""

import csv
import json
import os
import re
import sys
from pathlib import Path

import pytest

from tests.support import Reply, page, site

FAST = ["-s", "DOWNLOAD_DELAY=0", "-s", "CRAWL_DELAY_FACTOR=0"]


@pytest.mark.parametrize(
    ("args", "words"),
    [
        (["-s", "CRAWL_STRATEGY=opik"], ["CRAWL_STRATEGY", "Did you mean 'opic'"]),
        (["-s", "COOKIES_ENABLED=nope"], ["COOKIES_ENABLED", "True or False"]),
        (["-L", "info"], ["LOG_LEVEL", "Did you mean 'INFO'"]),
        (["--logfile", "logs/crawl.log"], ["no folder logs"]),
        (["-o", "file/pages.jsonl"], ["file is not a folder"]),
        (["-s", "CRAWL_DIR=file"], ["file is a file"]),
        (["-a", "seeds="], ["-a seeds="]),
    ],
)
def test_bad_input_is_one_line_and_no_request(serve, crawl, args, words):
    server = serve(site(3))
    (crawl.cwd / "file").touch()
    run = crawl.scrapy("crawl", "web", "-a", f"seeds={server.url()}", *args)
    assert (run.status, run.output.count("\n")) == (1, 1), run
    assert all(word in run.output for word in words), run
    assert not server.requests
    assert [file.name for file in crawl.cwd.iterdir()] == ["file"]


def test_the_printed_command_resumes_into_the_same_table(serve, crawl):
    routes = site(25) | {"/": page(*site(25), title="=SUM(1), «quoted»")}
    server = serve(routes)
    options = ["-a", f"seeds={server.url()}", *FAST, "-sCRAWL_MAX_PAGES=15", "--overwrite-output=my pages.csv"]
    first = crawl.scrapy("crawl", "web", *options, "-s", "CRAWL_MAX_PAGE=3")
    warning, start, *summary = first.output.splitlines()
    assert "CRAWL_MAX_PAGE is not a known setting and has no effect. Did you mean CRAWL_MAX_PAGES?" in warning
    assert re.match(r"Crawling into crawls/web-\S+: strategy \w+, scope domain, 15 pages to go", start)
    assert start.endswith(", no delay.")  # the tutorial shows the line with a delay factor
    assert [line.split()[0] for line in summary] == ["Stopped:", "Fetched", "Left", "Results", "Go"]

    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = summary[-1].removeprefix("  Go on")
    crawl.env["PATH"] = path
    second = crawl.python("-c", f"import os; os.execlp('sh', 'sh', '-c', {command!r})")
    assert second.status == 0, second
    assert "(25 in all)" in second.output
    assert "Go on" not in second.output
    assert sorted(server.pages) == sorted(routes)

    with (crawl.cwd / "my pages.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert sorted(row["url"] for row in rows) == sorted(map(server.url, routes))
    assert list(rows[0].values())[:3] == [server.url(), "200", "'=SUM(1), «quoted»"]


def test_feeds_that_a_resume_spoils_get_a_warning(serve, crawl):
    server = serve(site(10))
    feeds = {"a.jsonl": {"format": "jsonl", "overwrite": True}, "b.json": {"format": "json"}}
    options = [f"-aseeds={server.url()}", *FAST, "-sCRAWL_MAX_PAGES=2", "-sJOBDIR=job", f"-sFEEDS={json.dumps(feeds)}"]
    assert "WARNING" not in crawl.scrapy("crawl", "web", *options).output
    output = crawl.scrapy("crawl", "web", *options).output
    assert "a.jsonl is being overwritten" in output
    assert "Use -o instead" in output
    assert "b.json will not be valid" in output
    assert len(set(server.pages)) == 4
    assert not (crawl.cwd / "job/spider.state").exists()


def test_progress_failures_and_an_unreachable_host(serve, crawl):
    def home(request):
        crawl.runs[0].wait_until(lambda: "a second" in crawl.runs[0].output)
        return page("/broken", "/private", "http://elsewhere.test/")

    server = serve({"/": home, "/broken": Reply(500), "/robots.txt": "User-agent: *\nDisallow: /private"})
    down = serve({}, host="127.0.0.2")
    down.stop()
    seed = server.url().replace("//", "//me:hunter2@")
    run = crawl(seed, down.url(), CRAWL_MAX_WAIT=1, RETRY_TIMES=0, DOWNLOAD_TIMEOUT=600)
    assert run.status == 3, run
    for line in [r"0 pages, 0.0 a second; \d queued", "Incomplete", "Failed   1 server error", "Deferred .*127.0.0.2"]:
        assert re.search(line, run.output), run
    assert re.search("Skipped  1 out of scope, 1 robots.txt", run.output), run
    assert "hunter2" not in run.output


@pytest.mark.parametrize(
    ("args", "on_terminal", "in_file"),
    [(["-L", "INFO"], 1, 0), (["--nolog"], 0, 0), (["--logfile", "log"], 1, 1)],
)
def test_the_summary_is_given_once_wherever_the_log_goes(serve, crawl, args, on_terminal, in_file):
    (crawl.cwd / "log").touch()
    run = crawl(serve(site(3)).url(), args=args)
    assert (run.status, run.stdout, bool(run.output)) == (0, "", on_terminal), run
    for line in ("Crawling into", "Finished: nothing"):
        assert (run.output.count(line), (crawl.cwd / "log").read_text().count(line)) == (on_terminal, in_file), run


def test_a_failure_reaches_the_terminal_without_a_log(crawl):
    run = crawl(args=["--nolog"])
    assert (run.status, run.output.startswith("Error: Nothing to crawl")) == (1, True), run


def test_the_other_commands_still_work(serve, crawl):
    server = serve({"/": page(title="Home")})
    assert crawl.scrapy("fetch", server.url()).output.strip() == page(title="Home")
    assert crawl.scrapy("shell", server.url(), "-c", "response.css('title::text').get()").output == "Home\n"
    assert "web" in crawl.scrapy("list").output.split()
    assert crawl.scrapy("settings", "--get", "ROBOTSTXT_OBEY").output == "True\n"
    assert not list(crawl.cwd.iterdir())
