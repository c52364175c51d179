"""What all the questions of ``scrapy results`` have in common."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.folders import build
from crawlproject.results import nearest
from crawlproject.storage.folder import Folder
from tests.results.test_status import ask  # noqa: F401

HOME = "h0.example.test"
QUESTIONS = ["status", "top", "hosts", f"why {HOME}", "search the", "broken --all", "markup", "changes", "seeds"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    build(path := tmp_path_factory.mktemp("questions"), 3)
    return path


@pytest.mark.parametrize("question", [*QUESTIONS, "rules", "export", "export --format=graphml", "report -o -"])
def test_a_closed_pipe_ends_quietly(folder, question, ask, monkeypatch):  # noqa: F811
    name, *words = question.split()
    for form in [[]] if name in ("export", "report") else [[], ["--format=csv"]]:
        reader, writer = os.pipe()
        os.close(reader)
        with os.fdopen(writer, "w", buffering=1) as pipe, monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", pipe)
            assert not re.search("Error|Cannot", ask(name, folder, *words, *form))


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_behind_the_output_is_explained(folder, ask, monkeypatch):  # noqa: F811
    with Path("/dev/full").open("w") as full, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", full)
        assert ask("top", folder).startswith("Error: Cannot write the answer")


@pytest.mark.parametrize("question", ["top", "hosts", "changes"])
def test_a_csv_without_rows_has_the_same_header(folder, question, tmp_path, ask):  # noqa: F811
    Folder(tmp_path).close()
    assert len({ask(question, path, "--format=csv").splitlines()[0] for path in (folder, tmp_path)}) == 1


def test_a_time_is_written_alike_everywhere(folder, ask):  # noqa: F811
    first = ask("changes", folder, "--format=jsonl")[0]
    assert re.fullmatch(r"[\d-]{10}T[\d:]{8}Z", first["fetched_at"])
    assert ask("why", folder, first["url"], "--format=jsonl")[0]["visited_at"] == first["fetched_at"]
    assert ask("export", folder, "--format=jsonl")[0]["fetched_at"] == first["fetched_at"]
    assert ask("status", folder, "--format=jsonl")[0]["runs"][0]["started_at"].endswith("Z")


@pytest.mark.parametrize("typed", ["http://a.test/pgae-1234", "a.test/page-1234", "HTTP://A.test/Page-1234/"])
def test_the_nearest_url_is_found_in_any_chunk(typed, monkeypatch):
    monkeypatch.setattr(nearest, "CHUNK", 500)
    known = ["", "caf\xe9\n\udcff", "http://a.test/page-" * 500, *(f"http://a.test/page-{n}" for n in range(2000))]
    assert nearest.nearest(typed, known, 1) == ["http://a.test/page-1234"]
    assert nearest.nearest("", [], 5) == []


def test_other_commands_do_not_load_the_questions():
    code = "import sys, scrapy.utils.misc as m; list(m.walk_modules_iter('crawlproject.commands')); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "crawlproject.commands.results" in loaded
    assert not {"numpy", "crawlproject.results"} & set(loaded)
