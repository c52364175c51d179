"""``scrapy simulate``, in any project or none. Every ``scrapy`` command loads this module, so it imports little."""

import argparse
from types import ModuleType

from scrapy.commands import ScrapyCommand
from scrapy.exceptions import UsageError

from crawlproject import hints
from crawlproject.commands._exits import DONE, FAILED, fail, reporting_errors
from crawlproject.commands._simulate import common


def _simulations() -> dict[str, ModuleType]:
    """Return the modules by name. Each has a ``SUMMARY``, ``add_options``, and ``run``, which says if all went well."""
    from crawlproject.commands._simulate import order, revisit

    return {"order": order, "revisit": revisit}


class Command(ScrapyCommand):
    requires_crawler_process = False

    def syntax(self) -> str:
        return f"{'|'.join(_simulations())} [options]"

    def short_desc(self) -> str:
        return "Compare crawl strategies or revisit policies on a recorded or generated web"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        choices = parser.add_subparsers(
            title="simulations", dest="simulation", prog=hints.command("simulate"), parser_class=argparse.ArgumentParser
        )
        for name, module in _simulations().items():
            own = choices.add_parser(name, help=module.SUMMARY, description=module.SUMMARY)
            module.add_options(own)
            common.add_options(own)
            super().add_options(own)
            own.set_defaults(parser=own)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        if opts.simulation is None:
            raise UsageError
        hint = f"See: {hints.command('simulate')} {opts.simulation} -h"
        if args:
            raise UsageError(f"unrecognized arguments: {' '.join(args)}. {hint}")
        for setting in opts.set:
            if setting.startswith(("CRAWL_", "CONCURRENT_", "DOWNLOAD_", "DEPTH_")):
                raise UsageError(f"-s {setting} would have no effect, as the simulator takes options. {hint}")
        try:
            with reporting_errors(self):
                if opts.plot:
                    common.check_plot(opts.plot)
                self.exitcode = DONE if _simulations()[opts.simulation].run(opts) else FAILED
        except MemoryError:
            fail(self, "There is not enough memory for this simulation.")
