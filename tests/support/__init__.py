"""The harness for tests that run real crawls. Its fixtures are in tests/conftest.py."""

from tests.support.server import DROP, Reply, endless, page, redirect, site, static

__all__ = ["DROP", "Reply", "endless", "page", "redirect", "site", "static"]
