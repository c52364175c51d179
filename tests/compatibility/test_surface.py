"""A program written against a release keeps working: lines are added to surface.txt, and never taken out."""

from importlib import import_module

from tests.compatibility.surface import documented, promised, surface


def test_all_that_was_promised_is_still_there_and_nothing_is_public_by_accident(tmp_path, redis_server):
    now = surface(tmp_path, redis_server())
    relaxed = {f"{line} required" for line in now}  # an argument may gain a default
    assert sorted(promised() - now - relaxed) == []
    assert sorted(now - promised()) == [], "if they are meant: python -m tests.compatibility.surface"


def test_the_packages_export_just_what_the_docs_name():
    for package in ("crawlproject", "crawlproject.results", "strategies"):
        named = {name for module, name in documented() if module in (package, package.partition(".")[0])}
        assert set(import_module(package).__all__) <= named
