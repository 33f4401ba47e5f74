"""How to reach Redis without ever hanging on it."""

from urllib.parse import urlsplit

from unshade_worker.settings import SettingsError

TIMEOUTS = {"socket_timeout": 5, "socket_connect_timeout": 5}


class BrokerError(Exception):
    """Redis is out of reach. The message holds no secret."""


def check(url: str) -> None:
    import redis

    try:
        with redis.Redis.from_url(url, **TIMEOUTS) as client:
            client.ping()
    except ValueError:
        raise SettingsError("UNSHADE_BROKER_URL must read redis://:PASSWORD@HOST:6379/0") from None
    except redis.RedisError as error:
        raise BrokerError(f"cannot reach the broker at {urlsplit(url).netloc.rpartition('@')[2]}: {error}") from None
