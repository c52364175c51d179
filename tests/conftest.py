"""Fixtures and policy shared by every test."""

import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

# The same examples on every run, however busy the machine is.
settings.register_profile(
    "repeatable",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("repeatable")


def fail_skips_in_ci(report):
    """CI has all that the tests need, so a skip there is a test that silently stopped running."""
    if os.environ.get("CI") == "true" and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome = "failed"
        report.longrepr = f"With CI=true no test may be skipped. {report.longrepr[2]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    return fail_skips_in_ci((yield))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report():
    return fail_skips_in_ci((yield))


@pytest.fixture(scope="session")
def data():
    """The folder of third-party test data: link graphs, robots.txt files, sitemaps and URL cases."""
    folder = os.environ.get("CRAWL_TEST_DATA")
    if not folder:
        pytest.skip("needs third-party test data: set CRAWL_TEST_DATA to its folder")
    if not Path(folder).is_dir():
        pytest.skip(f"CRAWL_TEST_DATA is {folder}, which is not a folder")
    return Path(folder).resolve()
