"""scrapy simulate order, as a user runs it."""

import csv
import json
import os
import subprocess
import sys

import pytest
from scrapy.cmdline import execute
from scrapy.settings import Settings

from crawlproject.commands._progress import Progress

OWN = """
from strategies import Strategy

class Short(Strategy):
    def discovered(self, url):
        return -len(url.text)

class Broken(Strategy):
    def discovered(self, url):
        return float("nan")
"""


@pytest.fixture
def order(capsys, monkeypatch, tmp_path):
    """order(arguments) runs the command in this process, and returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(arguments):
        with pytest.raises(SystemExit) as ended:
            settings = Settings({"COMMANDS_MODULE": "crawlproject.commands"})
            execute(["scrapy", "simulate", "order", *arguments.split()], settings)
        return ended.value.code, *capsys.readouterr()

    return run


def test_the_formats_agree(order):
    command = "--generate 300 --strategies bfs,opic,omniscient --connections 4 --delay 2 --format"
    rows = [json.loads(line) for line in order(f"{command} jsonl")[1].splitlines()]
    assert [row["strategy"] for row in rows] == ["bfs", "opic", "omniscient"]
    averages = [row["average_cumulative_pagerank"] for row in rows]
    sheet = csv.DictReader(order(f"{command} csv")[1].splitlines())
    assert [float(row["average_cumulative_pagerank"]) for row in sheet] == averages
    assert [line.split()[1] for line in order(f"{command} text")[1].splitlines()[1:]] == [f"{a:.3f}" for a in averages]


def test_own_strategies_run_outside_any_project_and_a_broken_one_is_named(crawl):
    (crawl.cwd / "own.py").write_text(OWN)
    (crawl.cwd / "links.csv").write_text("0,1\n1,2\n")
    run = crawl.python("-Pm", "scrapy", "simulate", "order", "links.csv", "--strategies", "own.Broken,own.Short")
    assert run.status == 1, run
    assert "own.Broken failed" in run.output and "Traceback" not in run.output
    assert [line.split()[0] for line in run.stdout.splitlines()] == ["strategy", "own.Short"]


def test_other_commands_load_nothing_heavy(crawl):
    run = crawl.python("-c", "import sys, crawlproject.commands.simulate; print(*sys.modules)")
    assert run.status == 0 and not {"numpy", "scipy", "matplotlib", "strategies"} & set(run.stdout.split())


def test_a_closed_pipe_ends_it_quietly(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "scrapy", "simulate", "order", "--generate", "9", "--format", "csv"]
    run = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, cwd=tmp_path)
    os.close(writer)
    assert (run.returncode, run.stderr) == (0, b"")


def test_a_plot_names_its_strategies(order, tmp_path):
    assert order("--generate 200 --earlier-lacks 20% --coverage 0.5 --plot out.svg")[0] == 0
    picture = (tmp_path / "out.svg").read_text()
    assert all(name in picture for name in ("bfs", "historical", "rankmass", "omniscient"))


def test_an_earlier_graph_must_know_some_of_the_pages(order, tmp_path):
    (tmp_path / "now").write_text("0 1\n0 2\n1 3\n2 4\n4 2\n")
    (tmp_path / "other").write_text("7 8\n")
    output = order("now --earlier now --strategies bfs,historical,omniscient --format jsonl")[1]
    assert [json.loads(line)["gap_closed"] for line in output.splitlines()] == [0, 1, 1]
    assert "knows none of" in order("now --earlier other")[2]


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("missing.tsv", 1, "Cannot read missing.tsv"),
        (".", 1, "neither a crawl's folder nor a graph's"),
        ("", 2, "either a GRAPH or --generate"),
        ("--generate 9 --strategies opci", 1, "Did you mean 'opic'"),
        ("--generate 9 --strategies no.Such", 1, "cannot be loaded"),
        ("--generate 9 --connections 0", 2, "1 or more"),
        ("--generate 9 --earlier-lacks 20", 2, "such as 0.2 or 20%"),
        ("--generate 9 --delay nan", 2, "number of seconds"),
        ("--generate 9 --plot out.txt", 2, ".png"),
        ("--generate 9 --plot no/out.png", 1, "there is no folder"),
        ("--generate 9 --seeds http://other.test/", 1, "is not in the graph"),
        ("--generate 9 --conections 8", 2, "unrecognized arguments"),
        ("--generate 9 -s CRAWL_TOPIC=x", 2, "no effect"),
    ],
)
def test_mistakes_are_explained(order, arguments, status, message):
    code, _, errors = order(arguments)
    assert code == status and message in errors


def test_a_long_run_shows_progress_beside_its_rows(order, monkeypatch):
    monkeypatch.setattr(Progress, "QUIET_SECONDS", 0)
    _, output, errors = order("--generate 1100 --strategies bfs --format jsonl")
    assert "1,024 of 1,100 pages" in errors and json.loads(output)["pages"] == 1100
