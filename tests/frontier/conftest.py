from tests.frontier.fixtures import backend, buffers, redis  # noqa: F401
