"""The wheel holds all that a crawl needs."""

import os
import shutil
import subprocess
import sys
from zipfile import ZipFile

from tests.support import site
from tests.support.crawls import OFFLINE, ROOT

PACKAGES = ("crawlproject", "strategies")


def test_the_wheel_is_complete_and_crawls_from_another_folder(serve, crawl, tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    for package in PACKAGES:  # a copy, since building leaves files behind
        shutil.copytree(ROOT / package, source / package, ignore=shutil.ignore_patterns("__pycache__"))
    wanted = {file.relative_to(source).as_posix() for file in source.rglob("*") if file.is_file()}
    for name in ("pyproject.toml", "PYPI.md"):
        shutil.copy(ROOT / name, source)
    subprocess.run([sys.executable, "-m", "build", "--wheel", "--no-isolation"], cwd=source, check=True)
    with ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == wanted
        wheel.extractall(installed)

    crawl.env["PYTHONPATH"] = os.pathsep.join(map(str, (OFFLINE, installed)))
    where = crawl.python("-c", "import crawlproject, strategies; print(crawlproject.__file__, strategies.__file__)")
    assert where.output.count(str(installed)) == len(PACKAGES), where
    run = crawl(serve(site(10)).url())
    assert (run.status, len(run.items)) == (0, 10), run
