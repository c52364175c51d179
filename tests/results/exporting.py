"""`scrapy results export` in this process."""

import argparse

from crawlproject.commands.results import Command


def export(*args):
    """Return the exit status."""
    command, parser = Command(), argparse.ArgumentParser()
    command.settings = {"LOG_LEVEL": "INFO"}
    command.add_options(parser)
    opts, rest = parser.parse_known_args(["export", *map(str, args)])
    command.run(rest, opts)
    return command.exitcode
