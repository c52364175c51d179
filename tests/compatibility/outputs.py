"""The fields that commands and the webhook give, as lines of the public surface. They are taken from real answers."""

import csv
import io
import json
import shutil
from contextlib import redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path

from scrapy.cmdline import ScrapyArgumentParser
from scrapy.settings import Settings

from crawlproject import open_crawl
from crawlproject.about import VERSION
from crawlproject.runtime.webhook import messages
from crawlproject.storage import folder, unposted
from tests.compatibility import stored
from tests.compatibility.in_use import SHOP

QUESTIONS = [
    *(f"results {name} DIR" for name in ("broken", "changes", "hosts", "markup", "seeds", "status", "top")),
    "results changes DIR URL",
    "results changes DIR URL --versions",
    "results markup DIR URL",
    "results search DIR tea",
    "results why DIR URL",
    "results why DIR http://unknown.test/",
    "results export DIR --metadata --field name=h1",
    "results export DIR --metadata --field name=h1 --chunks 100",
    "steer DIR list",
    "workers list",
    "workers status web",
    "workers remove web",
    "simulate order --generate 50 --strategies bfs",
    "simulate revisit --generate 5 --policies uniform",
]
# The keys of the other objects are data, such as a status or a reason.
NESTED = ("changes", "metadata", "runs", "settings", "sources")


def command_and_parser(name, **settings):
    command = import_module(f"crawlproject.commands.{name}").Command()
    command.settings = Settings(settings)
    parser = ScrapyArgumentParser(prog=f"scrapy {name}", conflict_handler="resolve")
    command.add_options(parser)
    return command, parser


def answer(name, *words, **settings):
    command, parser = command_and_parser(name, **settings)
    opts, rest = parser.parse_known_args(words)
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as remarks:
        command.run(rest, opts)
    assert out.getvalue(), (words, remarks.getvalue())
    return out.getvalue().splitlines()


def fields(rows, prefix=""):
    for row in rows:
        for name, value in row.items():
            yield f"{prefix}{name}"
            if name in NESTED and value:
                yield from fields(value if isinstance(value, list) else [value], f"{prefix}{name}.")


def outputs(scratch, redis):
    shutil.copytree(stored.HERE / f"in-use-{VERSION}", scratch, dirs_exist_ok=True)
    stored.restore(redis.client(), json.loads((stored.HERE / "redis-2/redis.json").read_text()))
    path = Path(scratch, "crawl")
    for question in QUESTIONS:
        given = {"DIR": str(path), "URL": f"{SHOP}/app" if "markup" in question else f"{SHOP}/price"}
        words = [given.get(word, word) for word in question.split()]
        rows = map(json.loads, answer(*words, "--format", "jsonl", REDIS_URL=redis.url))
        yield from (f"field of {question}: {name}" for name in fields(rows))
    (header,) = csv.reader(answer("results", "rules", str(path), "--format", "csv"))  # this crawl has learned none
    yield from (f"field of results rules DIR: {name}" for name in header)

    with folder.reading(path) as store:
        message = messages.build(path, unposted.read(store.notes()), unposted.NO_END, 1)
    yield from (f"field of a webhook's message: {name}" for name in fields([json.loads(message.body)]))
    with open_crawl(path) as results:
        yield from (f"crawlproject.results.CrawlResults.{name}" for name in vars(results) if not name.startswith("_"))
        results.write_markdown(files := Path(scratch, "files"))
    front_matter = (files / "shop.stored.test+http/price.md").read_text().split("---\n")[1].splitlines()
    yield from (f"field of a Markdown file: {line.partition(':')[0]}" for line in front_matter)
