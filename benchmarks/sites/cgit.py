"""cgit, showing one repository: a text file for each article, in a folder for each topic, with commits and tags."""

import os
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.sites import gateway
from benchmarks.sites.articles import Article, Revision
from tests.support.server import Reply, Request, redirect

PROGRAM = "/usr/lib/cgit/cgit.cgi"
PACKAGES = {"cgit": PROGRAM, "git": "/usr/bin/git"}
SEED = "/cgit/"
REVISIONS_PER_COMMIT = 4
COMMITS_PER_TAG = 40
_ENV = {"PATH": os.environ.get("PATH", os.defpath), "GIT_CONFIG_NOSYSTEM": "1", "TZ": "UTC"}


def paths(article: Article) -> list[str]:
    views = [f"/cgit/handbook/{view}/{_file(article)}" for view in ("tree", "plain")]
    return [view + query for view in views for query in ("", "?h=master")]


@contextmanager
def site(folder: Path, articles: list[Article]) -> Iterator[Callable[[Request], Reply | None]]:
    repository, configuration = folder / "handbook.git", folder / "cgitrc"
    gateway.run("git", "init", "--bare", "--initial-branch=master", repository, env=_ENV)
    gateway.run("git", "-C", repository, "fast-import", "--quiet", input="".join(_history(articles)).encode(), env=_ENV)
    configuration.write_text(
        "css=/cgit-css/cgit.css\nlogo=/cgit-css/cgit.png\n"  # all that Debian sets
        f"repo.url=handbook\nrepo.path={repository}\nrepo.desc=The company handbook\nrepo.owner=Alice\n"
    )

    def route(request: Request) -> Reply | None:
        path = gateway.decoded_path(request)
        if path in ("/", "/cgit"):
            return redirect(SEED)
        if not path.startswith(SEED):
            return gateway.file_reply(Path("/usr/share/cgit"), path.removeprefix("/cgit-css"))
        env = gateway.cgi_variables(request) | _ENV
        env.update(SCRIPT_NAME="/cgit", PATH_INFO=path.removeprefix("/cgit"), CGIT_CONFIG=str(configuration))
        return gateway.cgi_reply(subprocess.run([PROGRAM], input=request.body, env=env, capture_output=True).stdout)

    yield route


def _file(article: Article) -> str:
    return f"{article.topic.lower()}/{article.slug}.txt"


def _text(article: Article, revision: Revision, articles: list[Article]) -> str:
    links = "".join(f"See also {_file(articles[number])}\n" for number in article.links)
    return "\n\n".join([article.title, *revision.paragraphs, links])


def _history(articles: list[Article]) -> Iterator[str]:
    """Yield the commands for git-fast-import."""
    changes = [(article, revision) for article in articles for revision in article.revisions]
    changes.sort(key=lambda change: change[1].time)
    for number, start in enumerate(range(0, len(changes), REVISIONS_PER_COMMIT), 1):
        group = changes[start : start + REVISIONS_PER_COMMIT]
        last, (when, author, _) = group[-1]
        yield f"commit refs/heads/master\ncommitter {author} <{author.lower()}@example.invalid> {when} +0000\n"
        yield _data(f"Revise {last.title} and other notes")
        for article, revision in group:
            yield f"M 644 inline {_file(article)}\n{_data(_text(article, revision, articles))}"
        if number % COMMITS_PER_TAG == 0:
            yield f"reset refs/tags/v{number // COMMITS_PER_TAG}.0\nfrom refs/heads/master\n\n"


def _data(content: str) -> str:
    return f"data {len(content.encode())}\n{content}\n"
