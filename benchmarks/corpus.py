"""Real sites to fit and test orderings on: the HTML manuals in Debian 12's documentation packages.

``python -m benchmarks.corpus`` downloads and unpacks them (nothing is installed) into ``CRAWL_CORPUS``,
and writes each one's link graph there. No URL in them is ever requested.
"""

import gzip
import os
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from benchmarks import figures, rig
from crawlproject.formats import urls
from crawlproject.formats.directives import directives
from crawlproject.formats.document import Document

# Grouped by the tool that wrote them, and dealt out in turn, so that each part has every kind of site.
PACKAGES = """
    python-celery-doc cmake-doc llvm-15-doc python-sympy-doc buildbot-doc groonga-doc krb5-doc nova-doc
    python-astropy-doc rsyslog-doc python-biopython-doc pylint-doc
    libeigen3-doc fltk1.3-doc icu-doc dpdk-doc libmbedtls-doc libvigraimpex-doc libglibmm-2.4-doc libasound2-doc
    ant-doc weka-doc junit4-doc derby-doc gradle-doc
    libglib2.0-doc libgtk-3-doc libgtk-4-doc libgimp2.0-doc
    octave-doc maxima-doc gettext-doc
    abs-guide csound-doc shorewall-doc wireshark-doc db5.3-doc
    apache2-doc sqlite3-doc git-doc postfix-doc vim-doc imagemagick-6-doc erlang-doc lemonldap-ng-doc slurm-wlm-doc
    swi-prolog-doc libxml2-doc povray-doc
    qtbase5-doc-html qtdeclarative5-doc-html cppreference-doc-en-html fp-docs-3.2.2 crystal-doc pike8.0-doc
    libocamlnet-ocaml-doc rt5-doc-html cargo-doc nim-doc libmongoc-doc
""".split()  # noqa: SIM905
PUBLIC_GRAPHS = ("hollins", "uic", "wikispeedia", "polblogs", "pydocs")
TURNS = ("fit", "test", "fit", "validation", "test", "fit", "validation")
MIN_PAGES = 100  # a tenth of fewer says nothing
PREFIX = "/docs/"
FOLDER = Path(os.environ.get("CRAWL_CORPUS") or Path(tempfile.gettempdir(), "crawl-corpus"))


def sites(part: str) -> list[Path]:
    """The graph folders of one part, built if need be. Each has a link ``site`` to the pages."""
    names = [name for n, name in enumerate(PACKAGES) if TURNS[n % len(TURNS)] == part]
    return [folder for folder in map(built, names) if (folder / "seeds.txt").exists()]


def built(package: str) -> Path:
    """Return a package's folder, which is downloaded and built if need be."""
    if not (FOLDER / package / "built").exists():
        figures.progress(f"unpacking {package} into {FOLDER}")
        _build(FOLDER / package)
    return FOLDER / package


def public_graphs() -> list[Path]:
    return [rig.data() / "graphs" / name for name in PUBLIC_GRAPHS]


def file_at(root: Path, url: str) -> Path | None:
    """The file that a site serves for a URL. Links out of the package lead nowhere."""
    path = unquote(urlsplit(url).path)
    if not path.startswith(PREFIX):
        return None
    file = Path(os.path.realpath(f"{root}/{path.removeprefix(PREFIX)}{'index.html' if path.endswith('/') else ''}"))
    return file if file.is_relative_to(root.resolve()) and os.path.isfile(file) else None  # noqa: PTH113


def content_type(file: Path) -> str:
    return "text/html" if file.suffix in (".html", ".htm", ".xhtml") else "application/octet-stream"


def _build(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.glob("*.deb")):
        command = [rig.need("apt-get", "apt"), "download", "-qq", folder.name]
        if (done := subprocess.run(command, cwd=folder, capture_output=True, text=True)).returncode:
            raise SystemExit(f"This needs Debian 12's {folder.name}, which apt-get could not download:\n{done.stderr}")
    subprocess.run(["dpkg", "-x", next(folder.glob("*.deb")), folder / "files"], check=True)
    root, graph = _largest_site(folder / "files")
    if len(graph) >= MIN_PAGES:
        ids = {url: n for n, url in enumerate(graph)}
        edges = "".join(f"{ids[url]}\t{ids[link]}\n" for url, links in graph.items() for link in links)
        (folder / "edges.tsv.gz").write_bytes(gzip.compress(edges.encode(), 1))
        (folder / "urls.txt.gz").write_bytes(gzip.compress("".join(f"{url}\n" for url in graph).encode(), 1))
        (folder / "page-order").touch()
        (folder / "site").unlink(missing_ok=True)
        (folder / "site").symlink_to(root.relative_to(folder))
        (folder / "seeds.txt").write_text("0\n")
    (folder / "built").touch()


def _largest_site(files: Path) -> tuple[Path, dict[str, list[str]]]:
    """Of the folders with an index page, the one from which a crawl finds the most."""
    sizes = {index.parent: len(list(index.parent.rglob("*.htm*"))) for index in sorted(files.rglob("index.html"))}
    best: tuple[Path, dict[str, list[str]]] = files, {}
    for root in sorted(sizes, key=lambda root: (-sizes[root], len(root.parts))):
        if sizes[root] > len(best[1]) and len(graph := _walk(root)) > len(best[1]):
            best = root, graph
    return best


def _walk(root: Path) -> dict[str, list[str]]:
    """Everything that a crawl of the prefix would fetch, missing pages and other files included."""
    start = f"http://site.test{PREFIX}"
    queue = [f"{start}index.html"]
    spelling, graph = {urls.key(queue[0]): queue[0]}, {}
    for url in queue:
        found = {}
        if (file := file_at(root, url)) and content_type(file) == "text/html":
            page = Document(url, file.read_bytes(), "text/html").page
            if "nofollow" not in directives(page.robots, (), "*"):
                found = {urls.key(link): link for link in page.links if link.startswith(start)}
        queue += [spelling.setdefault(key, link) for key, link in found.items() if key not in spelling]
        graph[url] = [spelling[key] for key in found if spelling[key] != url]
    return graph


if __name__ == "__main__":
    for part in dict.fromkeys(TURNS):
        print(part, *(site.name for site in sites(part)), flush=True)
