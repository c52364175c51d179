"""Serve the field guide until Ctrl-C, for the tutorial. It needs only the standard library."""

import argparse
import sys
from contextlib import suppress

from demo.web import Server, revise


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 -m demo.serve", description=__doc__)
    parser.add_argument("--port", type=int, default=8000, help="the port on 127.0.0.1 (default: 8000)")
    parser.add_argument("--revised", action="store_true", help="serve the next edition, in which a few pages differ")
    options = parser.parse_args()
    try:
        server = Server(options.port)
    except (OSError, OverflowError) as error:
        sys.exit(f"Cannot listen on port {options.port}: {error}. Choose another with --port.")
    if options.revised:
        revise(server.pages)
    with server, suppress(KeyboardInterrupt):
        print(f"Serving a field guide at {server.url}/ until Ctrl-C.", flush=True)
        server.serve_forever()


if __name__ == "__main__":
    main()
