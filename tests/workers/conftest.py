from tests.frontier.fixtures import buffers, redis  # noqa: F401
