"""scrapy simulate revisit: its measures, its files and its figures."""

import csv
import gzip
import json
import sys

import numpy as np
import pytest
from scrapy.cmdline import execute
from scrapy.settings import Settings

from crawlproject.formats.textfiles import FileError
from crawlproject.simulation import changefiles
from crawlproject.simulation.changes import Changes, generate
from crawlproject.simulation.revisit import simulate
from strategies.revisit import POLICIES

AUTO, UNIFORM = POLICIES["auto"], POLICIES["uniform"]
OWN = """
from strategies import RevisitPolicy

class SquareRoot(RevisitPolicy):
    patience = 5

    def urgency(self, copies):
        return (copies.importance * copies.rate) ** 0.5 * copies.waited

class Broken(RevisitPolicy):
    def rate(self, history):
        return None
"""


@pytest.fixture
def revisit(capsys, monkeypatch, tmp_path):
    """revisit(arguments) runs the command in this process, and returns its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(arguments):
        with pytest.raises(SystemExit) as ended:
            settings = Settings({"COMMANDS_MODULE": "crawlproject.commands"})
            execute(["scrapy", "simulate", "revisit", *arguments.split()], settings)
        return ended.value.code, *capsys.readouterr()

    return run


def test_the_measures_of_a_small_case():
    # a is visited on days 2 and 6, and b on 4 and 8. a is stale from 1 to 2 and from 7 to 9, and b from 1 to 4.
    changes = Changes("ab", [[1, 7], [1, 3]], 9)
    run = simulate(changes, UNIFORM, 4)
    assert (run.visits.tolist(), run.found, run.longest_gap) == ([2, 2], 2, 4)
    assert (run.freshness, run.age) == pytest.approx((1 - 6 / 18, (1 + 4 + 9) / 2 / 18))
    assert simulate(changes, UNIFORM, 4, importance=np.array([2.0, 0])).age == pytest.approx((1 + 4) / 2 / 9)


def test_uniform_meets_the_poisson_formula():
    changes = generate(100, 60, 5)
    rate = np.array([len(times) + 1e-9 for times in changes.times]) / 60
    assert simulate(changes, UNIFORM, 2).freshness == pytest.approx(np.mean(-np.expm1(-2 * rate) / rate / 2), abs=0.01)


@pytest.mark.parametrize(("every", "burst"), [(2 / 1440, 1), (1 / 24, 6), (30, 1)])
def test_auto_wins_at_any_scale_and_within_its_patience(every, burst):
    changes = generate(60, 50 * every, 10 * every, burst)
    auto = simulate(changes, AUTO, every)
    assert auto.freshness > simulate(changes, UNIFORM, every).freshness
    assert auto.longest_gap <= AUTO.patience * every * (1 + 1e-9)


def test_intervals_hold():
    changes = generate(30, 30, 3)
    assert simulate(changes, POLICIES["proportional"], 1, greatest=1.5).longest_gap <= 1.5 + 1e-9
    assert set(simulate(changes, AUTO, 1, least=4).visits.tolist()) == {7}


@pytest.mark.parametrize("every", [7, 30])
def test_real_changes(data, every):
    changes = changefiles.load(data / "changes")
    assert (len(changes), sum(map(len, changes.times))) == (602, 13_996)
    uniform, auto = (simulate(changes, policy, every) for policy in (UNIFORM, AUTO))
    assert auto.visits.sum() <= uniform.visits.sum()
    assert auto.longest_gap <= AUTO.patience * every
    assert 1 - auto.freshness < {7: 0.75, 30: 0.9}[every] * (1 - uniform.freshness)
    if every == 7:
        assert uniform.freshness == pytest.approx(0.9657, abs=0.002)
        assert auto.freshness >= 0.9743


@pytest.mark.parametrize(
    "content",
    [
        b"a\t1704067200\nb\t1704153600\na\t1704240000\nc\n",
        gzip.compress(b"a 1704067200000\nb 1704153600000\na 1704240000000\nc\n", mtime=0),
        b"\xef\xbb\xbfPage,Time\r\na,2024-01-03\r\nb,2024-01-02T02:00+02:00\r\na,2024-01-01 00:00:00 UTC\r\nc,\r\n",
        "My pages\n\nwhen;change;url\n2024/1/1 0:00;x;a\n2024-01-02;x;b\n2024-01-03T00:00Z;x;a\n;;c".encode("utf-16"),
        b'My pages\na,"Mon, 01 Jan 2024 00:00:00 GMT"\nb,1704153600.0\na,2024-01-03\na,2024-01-03\nc',
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    (tmp_path / "history").write_bytes(content)
    assert changefiles.load(tmp_path / "history") == Changes(["a", "b", "c"], [[0, 2], [1], []], 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("page,time\na,01/02/2024", "line 2: expected a page and a Unix or year-first time"),
        ("a,2024-01-01\nb,2024-02-30", "line 2: .* found '2024-02-30'"),
        ("a,2024-02-30\nb,2024-01-01", "line 1: .* found '2024-02-30'"),
        ("a,2024-01-01\nb,1.70407E+09", "line 2"),
        ("a,2024-01-01\n#N/A,2024-01-02", "line 2"),
        ("a,x,2024-01-01\nb,y,2024-01-02", "which of these is the page"),
        ("a,2024-01-01", "covers no time"),
    ],
)
def test_files_that_cannot_be_read(tmp_path, text, message):
    (tmp_path / "history").write_text(text)
    with pytest.raises(FileError, match=message):
        changefiles.load(tmp_path / "history")


def test_a_folder_with_urls_and_weights(tmp_path):
    (tmp_path / "urls.txt").write_text("http://a.test/\nhttp://b.test/\nhttp://c.test/\n")
    (tmp_path / "changes.csv").write_text("2.0,2024-01-01\nhttp://a.test/,2024-01-02\n")
    (tmp_path / "weights.csv").write_text("page,weight\nhttp://a.test/,4\n2,1\n")
    changes = changefiles.load(tmp_path)
    assert changes.times == [[1], [], [0]]
    assert changefiles.weights(tmp_path / "weights.csv", changes) == pytest.approx([2, 0.5, 0.5])


def test_the_formats_agree(revisit):
    command = "--generate 10 --every 1h --period 1d --format"
    rows = [json.loads(line) for line in revisit(f"{command} jsonl")[1].splitlines()]
    assert [(row["policy"], row["visits"]) for row in rows] == [(name, 240) for name in POLICIES]
    table = csv.DictReader(revisit(f"{command} csv")[1].splitlines())
    assert [float(row["freshness"]) for row in table] == [row["freshness"] for row in rows]
    assert f"{rows[0]['freshness']:.4f}" in revisit(f"{command} text")[1]


def test_own_policies_and_a_plot(revisit, tmp_path):
    (tmp_path / "own_policies.py").write_text(OWN)
    policies = "own_policies.Broken,own_policies.SquareRoot"
    status, out, errors = revisit(f"--generate 10 --period 70d --policies {policies} --plot out.svg")
    assert status == 1
    assert "own_policies.SquareRoot" in out
    assert "Broken failed: ValueError: rate() must return a finite number" in errors
    assert "Where the visits go" in (tmp_path / "out.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Give either CHANGES"),
        ("missing.csv", "Cannot read missing.csv"),
        (".", "has no changes.tsv"),
        ("--generate 5 --every 7", "with its unit"),
        ("--generate 5 --policies optimum", "Did you mean 'optimal'"),
        ("--generate 5 --policies json.loads", "not a subclass"),
        ("--generate 5 --min 2d --max 1d", "--min is longer"),
        ("--generate 5 --period 1d", "lasts only 1 days"),
        ("--generate 5 --period 9y --every 1s --change-every 1y", "Give a longer --every"),
        ("--generate 5 --plot out.gif", "--plot takes"),
    ],
)
def test_mistakes_are_explained(revisit, arguments, message):
    status, _, errors = revisit(arguments)
    assert status
    assert message in errors
