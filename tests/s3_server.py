"""A real S3-compatible server, SeaweedFS, on free loopback ports.

    with s3_server() as server:
        os.environ.update(server.environment)
        rotwatch.record(server.new_address())

The program is fetched once into the user's cache folder. Since that and the server are slow, a test is skipped
unless ROTWATCH_REQUIRE_S3=1.
"""

import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest import SkipTest, mock

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from filelock import FileLock

from isolation import NO_CLOUD

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "rotwatch" / "test-seaweedfs"
START_SECONDS = 90
BUCKET = "traces"
# Access key -> what it may do. Each key's secret is its name.
KEYS = {"invented-writer": ["Admin", "Read", "List", "Write"], "invented-reader": ["Read", "List"]}
_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


def credentials(key):
    return {"AWS_ACCESS_KEY_ID": key, "AWS_SECRET_ACCESS_KEY": key}


def until_sent():
    for thread in threading.enumerate():
        if thread.name == "rotwatch-send":
            thread.join()


@contextmanager
def cloud_settings(environment):
    """In place of the inherited AWS variables, and until nothing is being sent any more."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
    with mock.patch.dict(os.environ, kept | NO_CLOUD | environment, clear=True):
        try:
            yield
        finally:
            until_sent()


class S3Server:
    def __init__(self, program, folder):
        self._program, self._folder, self._process = program, folder, None
        self._ports = dict(zip(_PORTS, _free_ports(len(_PORTS)), strict=True))
        self.environment = {
            **NO_CLOUD,
            **credentials("invented-writer"),
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self._ports['s3.port']}",
            "NO_PROXY": "127.0.0.1",
            "no_proxy": "127.0.0.1",
        }
        identities = [
            {"name": key, "credentials": [{"accessKey": key, "secretKey": key}], "actions": actions}
            for key, actions in KEYS.items()
        ]
        (folder / "s3.json").write_text(json.dumps({"identities": identities}))
        with self.as_the_only_cloud():
            config = Config(retries={"total_max_attempts": 1}, request_checksum_calculation="when_required")
            self.client = boto3.Session().client("s3", config=config)

    def as_the_only_cloud(self):
        return cloud_settings(self.environment)

    def start(self):
        options = self._ports | {
            **{"ip": "127.0.0.1", "ip.bind": "127.0.0.1", "dir": self._folder, "master.telemetry": "false"},
            **{"s3": "true", "s3.config": self._folder / "s3.json", "s3.port.iceberg": 0, "s3.iam": "false"},
            **{f"{part}.localSocket": self._folder / f"{part}.sock" for part in ("filer", "s3")},
            **{"master.peers": "none", "master.volumeSizeLimitMB": 1000, "volume.max": 100},
            "volume.minFreeSpace": "100MiB",
        }
        command = [self._program, "server", *(f"-{name}={value}" for name, value in options.items())]
        with (self._folder / "log").open("wb") as log:
            environment = {"HOME": str(self._folder)}
            self._process = subprocess.Popen(command, env=environment, cwd=self._folder, stdout=log, stderr=log)
        deadline = time.monotonic() + START_SECONDS
        while not self._takes_files():
            if self._process.poll() is not None or time.monotonic() > deadline:
                raise _unavailable(f"the server did not start: {(self._folder / 'log').read_bytes()[-300:]!r}")
            time.sleep(0.1)

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()
        # No option moves these.
        for option, port in self._ports.items():
            Path(f"/tmp/seaweedfs-{option.partition('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)

    def send_signal(self, number):
        self._process.send_signal(number)

    def new_address(self):
        return f"s3://{BUCKET}/team/{uuid.uuid4().hex[:8]}"

    def keys(self, address, inside=""):
        prefix = _prefix(address)
        pages = self.client.get_paginator("list_objects_v2").paginate(Bucket=BUCKET, Prefix=prefix + inside)
        return [each["Key"].removeprefix(prefix) for page in pages for each in page.get("Contents", ())]

    def put(self, address, key, content):
        self.client.put_object(Bucket=BUCKET, Key=_prefix(address) + key, Body=content)

    def get(self, address, key):
        return self.client.get_object(Bucket=BUCKET, Key=_prefix(address) + key)["Body"].read()

    def delete(self, address, inside):
        for key in self.keys(address, inside):
            self.client.delete_object(Bucket=BUCKET, Key=_prefix(address) + key)

    def upload(self, folder, address):
        """File by file, as `aws s3 sync` would."""
        files = [file for file in sorted(folder.rglob("*")) if file.is_file()]
        with ThreadPoolExecutor(4) as pool:
            list(
                pool.map(lambda file: self.put(address, file.relative_to(folder).as_posix(), file.read_bytes()), files)
            )

    def _takes_files(self):
        with suppress(BotoCoreError, ClientError):
            if BUCKET not in [bucket["Name"] for bucket in self.client.list_buckets().get("Buckets", ())]:
                self.client.create_bucket(Bucket=BUCKET)
            # A new server takes one file, and then stalls for some seconds while it makes its volumes.
            for _ in range(5):
                self.client.put_object(Bucket=BUCKET, Key="ready", Body=bytes(4096))
            return True
        return False


@contextmanager
def s3_server():
    if "PYTEST_CURRENT_TEST" in os.environ and os.environ.get("ROTWATCH_REQUIRE_S3") != "1":
        raise SkipTest("set ROTWATCH_REQUIRE_S3=1 to test against a real S3 server")
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / "program.lock"):
        program = _program()
    with tempfile.TemporaryDirectory() as folder:
        server = S3Server(program, Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.kill()


def _prefix(address):
    return address.removeprefix(f"s3://{BUCKET}/") + "/"


def _unavailable(reason):
    return RuntimeError(f"no real S3 server to test against: {reason}")


def _program():
    if found := shutil.which("weed"):
        return found
    prefix = CACHE / "program"
    if not (prefix / "installed").exists():
        if not shutil.which("micromamba"):
            raise _unavailable("neither weed nor micromamba is on PATH")
        shutil.rmtree(prefix, ignore_errors=True)
        command = ["micromamba", "create", "-y", "-q", "-p", str(prefix), "-c", "conda-forge", "seaweedfs>=4.18"]
        result = subprocess.run(command, capture_output=True, text=True)
        if result.returncode:
            raise _unavailable(f"micromamba could not install it: {result.stderr[-300:]}")
        (prefix / "installed").touch()
    return str(prefix / "bin" / "weed")


def _free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.socket()) for _ in range(count)]
        for probe in probes:
            probe.bind(("127.0.0.1", 0))
        return [probe.getsockname()[1] for probe in probes]
