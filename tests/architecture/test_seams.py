"""What the design promises to those who change the code, where import-linter cannot hold it."""

import ast
import re
import shutil
from argparse import ArgumentParser
from pathlib import Path

from crawlproject.storage import folder
from tests.support import Reply, page
from tests.support.crawls import ROOT

SOURCE = ROOT / "crawlproject"
WRITING_METHODS = {"mark", "unmark", "set_state", "touch", "touch_all", "touch_number", "append", "declare"}


def writes_to_table(source):
    """The lines that assign to one of the URL table's arrays, or call one of its writing methods."""

    def is_table(node):
        return getattr(node, "id", getattr(node, "attr", "")).lstrip("_") == "table"

    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store) and not is_table(node.value):
            if any(map(is_table, ast.walk(node.value))):
                yield node.lineno
        elif isinstance(node, ast.Attribute) and node.attr in WRITING_METHODS and is_table(node.value):
            yield node.lineno


def test_only_the_frontier_writes_its_table():
    writers = {
        file.relative_to(SOURCE).parts[0] for file in SOURCE.rglob("*.py") if any(writes_to_table(file.read_text()))
    }
    assert writers == {"frontier"}


def private_names(tree):
    """The private names that code defines, and those that it uses or imports."""
    defined, used = set(), set()
    for node in ast.walk(tree):
        match node:
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name) | ast.Name(name, ast.Store()):
                defined.add(name)
            case ast.Attribute(ast.Name("self"), name, ast.Store()):
                defined.add(name)
            case ast.Attribute(_, name) | ast.Call(ast.Name("getattr" | "setattr"), [_, ast.Constant(name), *_]):
                used.add(name)
            case ast.ImportFrom(module, names) if module.startswith(("scrapy", "twisted")):
                used.update(module.split("."), (one.name for one in names))
    return defined, {name for name in used if re.match("_[^_]", name)}


def test_only_compat_uses_the_private_names_of_scrapy_and_twisted():
    # formats/ cannot import either, and the other names are those of NamedTuple, os and argparse.
    files = [file for file in SOURCE.rglob("*.py") if file.relative_to(SOURCE).parts[0] not in ("_compat", "formats")]
    names = {
        file: private_names(ast.parse(file.read_text())) for file in [*files, *(ROOT / "strategies").rglob("*.py")]
    }
    allowed = {"_replace", "_asdict", "_make", "_fields", "_exit", *dir(ArgumentParser())}
    allowed.update(*(defined for defined, _ in names.values()))
    assert {file: foreign for file, (_, used) in names.items() if (foreign := used - allowed)} == {}
    _, used = private_names(ast.parse((SOURCE / "_compat/hooks.py").read_text()))
    assert "_handle_downloader_output" in used - allowed


def test_a_feature_takes_one_file_and_one_entry_in_a_list(serve, crawl):
    copy = shutil.copytree(SOURCE, crawl.cwd / "crawlproject")  # the working folder comes first on Python's path
    shutil.copy(Path(__file__).with_name("language.py"), copy)
    before, opening, after = (copy / "runtime/features.py").read_text().partition("    features = [\n")
    entry = '        Languages("fr", parts.state.run.notes),\n'
    (copy / "runtime/features.py").write_text(
        f"{before}{opening}{entry}{after}\nfrom crawlproject.language import Languages"
    )

    german = Reply(headers={"Content-Language": "de"}, body=page(text="Hallo"))
    server = serve({"/": page("/fr/", "/de/"), "/de/": german, "/fr/": page(text="Salut")})
    crawl.fresh = True
    run = crawl(server.url())
    assert server.pages == ["/", "/de/"], run
    assert "Skipped  1 ignored" in run.output
    with folder.reading(crawl.folder) as store:
        assert store.meta()["notes"]["languages"] == {server.url(): "", server.url("/de/"): "de"}


def test_a_crawl_loads_nothing_that_only_exports_and_rendering_need(serve, crawl):
    crawl.env["PYTHONPROFILEIMPORTTIME"] = "1"
    run = crawl(serve({"/": page(text="Hello")}).url())
    loaded = {line.rpartition("|")[2].strip() for line in run.output.splitlines() if line.startswith("import time:")}
    assert run.status == 0 and "crawlproject.formats.document" in loaded, run
    ours = ("results.reader", "results.search", "formats.extraction", "formats.html.main", "download.browser")
    assert loaded.isdisjoint({"playwright", "loky", "pypdfium2", *(f"crawlproject.{name}" for name in ours)})
