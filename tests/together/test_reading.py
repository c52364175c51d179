"""Every question and export of a folder that is rendered, doubted, pruned, erased and steered, also beside others."""

import json
import shutil
import zipfile

import pytest

from crawlproject import open_crawl
from crawlproject.about import VERSION
from tests.compatibility.in_use import SHOP, WIKI
from tests.compatibility.stored import HERE, HOME
from tests.crawls.test_rebuild import command  # noqa: F401
from tests.results.exporting import ask


@pytest.mark.parametrize("how", ["alone", "merged", "rebuilt"])
def test_all_readers_agree_on_the_pages(tmp_path, capsys, monkeypatch, command, how):  # noqa: F811
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    folders = [shutil.copytree(HERE / f"in-use-{VERSION}/crawl", tmp_path / "crawl")]
    if how == "merged":
        folders += [shutil.copytree(HERE / name, tmp_path / name) for name in ("folder-1", "redis-1")]
    if how == "rebuilt":
        assert command("rebuild", folders[0], "--force") == 0, command.said

    def answer(question, *words):
        assert ask(question, *folders, *words) == 0, capsys.readouterr().err
        return capsys.readouterr().out

    pages = {row["url"]: row["text"] for row in map(json.loads, answer("export").splitlines())}
    own = {f"{SHOP}/", f"{SHOP}/price", f"{SHOP}/app", *(f"{WIKI}/{name}" for name in ("", 1, 2, 3))}
    assert {url for url in pages if url.startswith((SHOP, WIKI))} == own
    assert (f"{HOME}/" in pages) == (how == "merged")
    assert "5 euros" in pages[f"{SHOP}/price"] and "Teapots" in pages[f"{SHOP}/app"]
    assert f"{SHOP}/app" in answer("search", "teapots")
    assert "+It costs 5 euros." in answer("changes", f"{SHOP}/price")
    assert "erased" in answer("why", f"{SHOP}/erased").partition("State")[2]
    assert f"{SHOP}/dead" in answer("broken")
    for question in ("status", "top", "hosts", "markup", "seeds", "report", "rules"):
        answer(question)

    answer("export", "-o", tmp_path / "crawl.wacz")
    with zipfile.ZipFile(tmp_path / "crawl.wacz") as package:
        listed = {json.loads(line).get("url") for line in package.read("pages/pages.jsonl").splitlines()}
    assert f"{SHOP}/erased" not in listed and f"{SHOP}/erased" not in answer("export", "--format", "cdxj")
    with open_crawl(*folders) as results:
        assert results.write_markdown(tmp_path / "mirror") == {"added": len(pages)}
