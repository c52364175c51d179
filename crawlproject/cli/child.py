"""The process that :func:`crawlproject.crawl` starts.

It reads its job from standard input, where other users cannot see a secret. The outcome is a line on standard error.
"""

import json
import signal
import sys

from crawlproject import hints
from crawlproject.cli.job import Job
from crawlproject.processes import follow_parent


def main() -> int:
    order = json.loads(sys.stdin.buffer.read())
    follow_parent(order["parent"])
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # until Scrapy handles it, there is nothing to commit
    hints.use_console()
    from crawlproject.cli.crawling import run_job

    outcome = run_job(Job(**order["job"]))
    print(f"{order['marker']}{json.dumps(outcome._asdict())}", file=sys.__stderr__, flush=True)
    return outcome.status


if __name__ == "__main__":
    sys.exit(main())
