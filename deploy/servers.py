"""Redis, PostgreSQL, PgBouncer and SeaweedFS on loopback."""

import secrets
import shutil
import signal
import subprocess
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import boto3
import psycopg
import redis
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from psycopg import sql

from deploy.programs import DeployError, is_root, open_to_all, require
from deploy.service import HOST, Server, write_private

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client


class Redis(Server):
    """Keeps nothing on disk, since the ledger can refill it."""

    def __init__(self, folder: Path) -> None:
        super().__init__("redis", folder)
        self.url = f"redis://:{self.password}@{HOST}:{self.port}/0"
        settings = self.folder / "redis.conf"
        write_private(settings, f'bind {HOST}\nport {self.port}\nrequirepass {self.password}\nsave ""\n')
        self.command = [require("redis-server"), settings]

    def flush(self) -> None:
        with redis.Redis.from_url(self.url) as client:
            client.flushall()

    def _answers(self) -> bool:
        try:
            with redis.Redis.from_url(self.url, socket_timeout=2) as client:
                return bool(client.ping())
        except redis.RedisError:
            return False


class Postgres(Server):
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave

    def __init__(self, folder: Path) -> None:
        super().__init__("postgres", folder)
        self.url = self._url("postgres")
        self._program = require("postgres").resolve()
        self.command = [self._program, "-D", self.data, "-h", HOST, "-p", self.port, "-k", "", "-N", 300]

    def new_database(self) -> str:
        """The address of a new, empty database."""
        name = f"unshade_{secrets.token_hex(6)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(sql.SQL("CREATE DATABASE {}").format(sql.Identifier(name)))
        return self._url(name)

    def _url(self, database: str) -> str:
        return f"postgresql://unshade:{self.password}@{HOST}:{self.port}/{database}"

    def _prepare(self) -> None:
        super()._prepare()
        if is_root():
            if not (open_to_all(self.data) and open_to_all(self._program)):
                raise DeployError(
                    f"PostgreSQL refuses to run as root, and other users cannot reach {self.data} or {self._program}; "
                    "run as an ordinary user, or pass --folder with a place that they can reach"
                )
            shutil.chown(self.data, "nobody")
        if not (self.data / "PG_VERSION").exists():
            self._initialise()

    def _initialise(self) -> None:
        password = self.folder / "postgres.password"
        write_private(password, self.password)
        if is_root():
            shutil.chown(password, "nobody")
        command = [str(self._program.with_name("initdb")), f"--pgdata={self.data}", f"--pwfile={password}"]
        command += ["--username=unshade", "--auth=scram-sha-256", "--encoding=UTF8", "--locale=C", "--no-sync"]
        done = subprocess.run(command, capture_output=True, text=True, check=False, **self._process_options())
        password.unlink()
        if done.returncode:
            raise DeployError(f"initdb failed: {done.stderr}")

    def _process_options(self) -> dict[str, Any]:
        return super()._process_options() | _not_as_root()

    def _answers(self) -> bool:
        return _takes_logins(self.url)


class PgBouncer(Server):
    """Shares a few of `postgres`'s sessions among many clients, one transaction at a time."""

    def __init__(self, folder: Path, postgres: Postgres, sessions: int = 4) -> None:
        super().__init__("pgbouncer", folder)
        self._postgres, self._settings = postgres, (self.data / "pgbouncer.ini", self.data / "users.txt")
        self._sessions, self.command = sessions, [require("pgbouncer"), self._settings[0]]

    def url_for(self, database_url: str) -> str:
        return database_url.replace(f"{HOST}:{self._postgres.port}/", f"{HOST}:{self.port}/")

    def _prepare(self) -> None:
        super()._prepare()
        settings, users = self._settings
        lines = ["[databases]", f"* = host={HOST} port={self._postgres.port}", "[pgbouncer]", "unix_socket_dir ="]
        lines += f"listen_addr = {HOST}", f"listen_port = {self.port}", "auth_type = scram-sha-256"
        lines += f"auth_file = {users}", "pool_mode = transaction", f"default_pool_size = {self._sessions}"
        # A client's next transaction then has another session, however quiet it is.
        write_private(settings, "\n".join([*lines, "server_round_robin = 1", "server_login_retry = 1", ""]))
        write_private(users, f'"unshade" "{self._postgres.password}"\n')
        for path in (self.data, *self._settings) if is_root() else ():
            shutil.chown(path, "nobody")

    def _process_options(self) -> dict[str, Any]:
        return super()._process_options() | _not_as_root()

    def _answers(self) -> bool:
        return _takes_logins(self.url_for(self._postgres.url))


def _not_as_root() -> dict[str, Any]:
    return {"user": "nobody", "extra_groups": []} if is_root() else {}


def _takes_logins(url: str) -> bool:
    try:
        psycopg.connect(url, connect_timeout=2).close()
    except psycopg.OperationalError:
        return False
    return True


class S3(Server):
    """SeaweedFS: its master, volume server, filer and S3 gateway in one process.

    It serves reads within seconds of starting, but may hold writes back for the first 15.
    """

    stop_seconds = 3  # by then its files are closed, but it may wait half a minute more for its own connections
    _PARTS = ("s3.port", "master.port", "volume.port", "filer.port")

    def __init__(self, folder: Path) -> None:
        super().__init__("s3", folder, port_count=2 * len(self._PARTS))
        self.url = f"http://{HOST}:{self.port}"
        flags = [*self._PARTS, *(f"{part}.grpc" for part in self._PARTS)]
        self.command = [
            *(require("weed"), "server", "-s3", f"-dir={self.data}", f"-ip={HOST}", f"-ip.bind={HOST}"),
            *(f"-{flag}={port}" for flag, port in zip(flags, self.ports, strict=True)),
            *("-s3.port.iceberg=0", "-master.telemetry=false", "-master.volumeSizeLimitMB=1024"),
            "-master.peers=none",  # else it waits for an election
            *("-volume.max=10000", "-volume.minFreeSpace=64MiB", "-volume.preStopSeconds=0"),
        ]
        self.env = self.environment() | {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}  # else each bucket opens seven

    def kill(self) -> None:
        """Also remove the sockets that it leaves in /tmp, whatever its folder."""
        if self.process is not None:
            super().kill()
            for path in (path for port in self.ports for path in Path("/tmp").glob(f"seaweedfs-*-{port}.sock")):
                path.unlink(missing_ok=True)

    def environment(self) -> dict[str, str]:
        """The variables that point boto3 at this server, and at nothing else."""
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ACCESS_KEY_ID": "unshade",
            "AWS_SECRET_ACCESS_KEY": self.password,
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }

    @cached_property
    def client(self) -> "S3Client":
        session = boto3.Session("unshade", self.password, region_name="us-east-1")
        config = Config(retries={"total_max_attempts": 1}, request_checksum_calculation="when_required")
        return session.client("s3", endpoint_url=self.url, config=config)

    def new_bucket(self, name: str | None = None) -> str:
        """The address of a bucket, which is created unless it exists."""
        name = name or f"bucket-{secrets.token_hex(6)}"
        with suppress(self.client.exceptions.BucketAlreadyOwnedByYou, self.client.exceptions.BucketAlreadyExists):
            self.client.create_bucket(Bucket=name)
        return f"s3://{name}"

    def _answers(self) -> bool:
        """The port opens before the volumes do, so only a write tells."""
        try:
            self.new_bucket("scratch")
            self.client.put_object(Bucket="scratch", Key="ready", Body=b"ready")
            self.client.delete_object(Bucket="scratch", Key="ready")
        except (BotoCoreError, ClientError):
            return False
        return True


class Stack:
    """The three servers together, with their state in `folder`."""

    def __init__(self, folder: Path) -> None:
        self.redis, self.postgres, self.s3 = Redis(folder), Postgres(folder), S3(folder)
        self.servers = (self.s3, self.redis, self.postgres)

    def __enter__(self) -> Self:
        with ExitStack() as started:
            for server in self.servers:
                started.callback(server.stop)
                server.launch()
            for server in self.servers:
                server.wait_until_ready()
            self._started = started.pop_all()
        return self

    def __exit__(self, *_error: object) -> None:
        self._started.close()

    def environment(self) -> dict[str, str]:
        """The variables that point unshade at these servers."""
        return {
            "UNSHADE_DATABASE_URL": self.postgres.url,
            "UNSHADE_BROKER_URL": self.redis.url,
            "UNSHADE_SCRATCH_URL": "s3://scratch",
            **self.s3.environment(),
        }
