"""A real redis-server on loopback."""

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.support.daemon import Daemon


class RedisServer(Daemon):
    """Keeps its files in `home`, and saves nothing by itself unless `args` say so: "--appendonly", "yes"."""

    def __init__(self, program, home, args=()):
        super().__init__(home)
        self.url = f"redis://{self.host}:{self.port}/0"
        self.args = list(args)
        self._program = program
        self._clients = []

    def client(self, **options):
        """A redis.Redis that fails at once, instead of retrying, when the server is down."""
        defaults = {"retry": Retry(NoBackoff(), 0), "socket_timeout": 30}
        self._clients.append(redis.Redis(self.host, self.port, **defaults | options))
        return self._clients[-1]

    def command(self):
        return [self._program, "--bind", self.host, "--port", self.port, "--dir", self.home, "--save", "", *self.args]

    def ready(self):
        try:
            with self.client() as client:
                return client.ping()
        except (redis.AuthenticationError, redis.ResponseError):  # a refusal is an answer too
            return True
        except redis.ConnectionError:  # not listening, or still loading its files
            return False

    def close(self):
        for client in self._clients:
            client.close()
        super().close()
