"""Helpers for subprocesses and temporary PostgreSQL servers."""

import json
import os
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote
from uuid import uuid4

import psycopg
import tenacity

from carelens_services.platform.object_store import ObjectStore


class MissingProgramError(Exception):
    pass


def find_program(*names):
    """Return the path of the first of `names` that is installed."""
    debian_directories = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    path = os.pathsep.join([os.environ["PATH"], *map(str, debian_directories)])
    for name in names:
        if program_path := shutil.which(name, path=path):
            return program_path
    raise MissingProgramError(f"{names[0]} is not installed")


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, timeout_s=120):
    """Poll `condition` for up to `timeout_s` and return its first truthy result.

    An exception from `condition` is retried, and re-raised on timeout.
    """
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type()
        | tenacity.retry_if_result(lambda result: not result),
        wait=tenacity.wait_fixed(0.2),
        stop=tenacity.stop_after_delay(timeout_s),
        reraise=True,
    )(condition)


@contextmanager
def run_process(command, **options):
    process = subprocess.Popen(command, **options)
    try:
        yield process
    finally:
        process.send_signal(signal.SIGINT)
        try:
            process.wait(60)
        finally:
            process.kill()


class PostgresServer:
    def __init__(self, directory, *, durable=False):
        # PostgreSQL refuses to run as root.
        user_options = {"user": "nobody"} if os.geteuid() == 0 else {}
        if user_options:
            shutil.chown(directory, **user_options)
        output_options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        self._options, port = (
            {"cwd": directory, **output_options, **user_options},
            str(find_free_port()),
        )
        initdb_args = [directory, "-U", "carelens", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run(
            [find_program("initdb"), *initdb_args], check=True, **self._options
        )
        server_args = ["-D", directory, "-h", "127.0.0.1", "-p", port, "-k", ""]
        server_args += [] if durable else ["-F"]
        self._command = [find_program("postgres"), *server_args]
        self.address = f"postgresql://carelens@127.0.0.1:{port}"

    def start(self):
        self.process = subprocess.Popen(self._command, **self._options)
        wait_until(lambda: psycopg.connect(f"{self.address}/postgres").close() or True)

    def stop(self, *, immediate=False):
        self.process.send_signal(signal.SIGQUIT if immediate else signal.SIGINT)
        self.process.wait(60)

    def create_database(self, template="template0", name=None):
        name = name or f"test_{uuid4().hex}"
        with psycopg.connect(f"{self.address}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return f"{self.address}/{name}"


class ObjectStoreServer:
    """SeaweedFS with its S3 API on loopback."""

    _KEY_ID, _SECRET = "carelens", "a/secret"

    def __init__(self, directory):
        credentials = {"accessKey": self._KEY_ID, "secretKey": self._SECRET}
        identity = {"name": "test", "credentials": [credentials], "actions": ["Admin"]}
        (directory / "s3.json").write_text(json.dumps({"identities": [identity]}))
        ports = {
            f"{service}.port{protocol}": find_free_port()
            for service in ("master", "volume", "filer", "s3")
            for protocol in ("", ".grpc")
        }
        options = ports | {
            "dir": directory,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.peers": "none",
            "master.telemetry": "false",
            "master.volumeSizeLimitMB": 16,
            "volume.max": 50,
            "volume.minFreeSpace": 0,
            "filer.localSocket": directory / "filer.sock",
            "s3": "true",
            "s3.config": directory / "s3.json",
            "s3.localSocket": directory / "s3.sock",
            "s3.port.iceberg": 0,
        }
        self._command = [find_program("weed"), "server"]
        self._command += [f"-{name}={value}" for name, value in options.items()]
        self._directory, self.port = directory, ports["s3.port"]

    def build_url(self, prefix, *, port=None, secret=_SECRET):
        """Return a CARELENS_SAMPLE_STORE_URL for `prefix` in the server's bucket."""
        credentials = f"{self._KEY_ID}:{quote(secret, safe='')}"
        return f"http://{credentials}@127.0.0.1:{port or self.port}/samples/{prefix}"

    def start(self):
        with (self._directory / "log").open("a") as log:
            self.process = subprocess.Popen(
                self._command,
                cwd=self._directory,
                stdout=log,
                stderr=log,
            )
        # The first upload creates the bucket. Later ones block during a 15 s warm-up.
        store = ObjectStore(self.build_url("probe"))
        for keys in ("a", "bc"):
            objects = dict.fromkeys(keys, b"ready")
            wait_until(lambda objects=objects: store.put_objects(objects) or True)

    def stop(self):
        self.process.kill()
        self.process.wait()
