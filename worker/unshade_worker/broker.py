"""How to reach Redis: with its certificate verified, and without ever hanging on it."""

from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode, urlsplit

from unshade_worker.settings import SettingsError

TIMEOUTS = {"socket_timeout": 5, "socket_connect_timeout": 5}

_FORM = "UNSHADE_BROKER_URL must read redis://:PASSWORD@HOST:6379/0, or rediss://… for TLS"
_FILES = "ssl_ca_certs", "ssl_ca_path", "ssl_certfile", "ssl_keyfile"
_TEXTS = "ssl_ca_data", "ssl_ciphers", "ssl_password"
_CHOICES: dict[str, dict[str, object]] = {
    "ssl_cert_reqs": {prefix + name: name for prefix in ("", "cert_") for name in ("required", "optional", "none")},
    "ssl_check_hostname": {"true": True, "false": False},
}


class BrokerError(Exception):
    """Redis is out of reach. The message holds no secret."""


class Address(NamedTuple):
    """A URL with its TLS options taken out, since Celery, Flower and redis-py each read those in their own way."""

    url: str
    tls: dict[str, Any]


def parse(url: str) -> Address:
    base, _, query = url.partition("?")
    others = dict(parse_qsl(query))
    given = {name: _tls_option(name, others.pop(name)) for name in list(others) if name.startswith("ssl_")}
    plain = f"{base}?{urlencode(others)}" if others else base
    if not url.startswith("rediss://"):
        if given:
            raise SettingsError("UNSHADE_BROKER_URL has ssl_ options, so it must start with rediss://")
        return Address(plain, {})
    verifies = given.get("ssl_cert_reqs") != "none"
    return Address(plain, {"ssl_cert_reqs": "required", "ssl_check_hostname": verifies} | given)


def check(url: str) -> None:
    from ssl import SSLCertVerificationError

    import redis

    address = parse(url)
    try:
        with redis.Redis.from_url(address.url, **address.tls, **TIMEOUTS) as client:
            client.ping()
    except (TypeError, ValueError):
        raise SettingsError(_FORM) from None
    except redis.RedisError as error:
        failure = f"cannot reach the broker at {urlsplit(url).netloc.rpartition('@')[2]}: {error}"
        if isinstance(error.__context__, SSLCertVerificationError):
            failure += " Use the name on its certificate, and add ?ssl_ca_certs=FILE for a private authority."
        raise BrokerError(failure) from None


def _tls_option(name: str, value: str) -> object:
    if name in _CHOICES:
        if value.lower() not in _CHOICES[name]:
            raise SettingsError(f"{name} in UNSHADE_BROKER_URL must be one of {', '.join(_CHOICES[name])}")
        return _CHOICES[name][value.lower()]
    if name not in _FILES + _TEXTS:
        raise SettingsError(f"UNSHADE_BROKER_URL has an unknown ssl_ option: use {', '.join([*_CHOICES, *_FILES])}")
    if name in _FILES and not Path(value).exists():
        raise SettingsError(f"{name} in UNSHADE_BROKER_URL names {value}, which does not exist")
    return value
