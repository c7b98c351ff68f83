"""The few requests that a store makes of S3. Keys are given without the store's prefix."""

import base64
import hashlib
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from functools import lru_cache
from typing import Any, NamedTuple

from rotwatch.distributions import NotInstalledError
from rotwatch.errors import RotwatchError
from rotwatch.trace.location import Address

try:
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError
except ImportError as error:
    raise NotInstalledError(
        "a store at s3:// needs the s3 extra. Install rotwatch[s3], or rotwatch-recorder[s3], as you installed "
        "rotwatch; or run: pip install boto3"
    ) from error

AT_ONCE = 16
CONNECT_SECONDS, READ_SECONDS = 5, 10
_RECONNECT_SECONDS = 60


class BucketError(RotwatchError):
    """The bucket could not be reached, or refused."""


class Object(NamedTuple):
    size: int
    # By the bucket's clock, in whole seconds.
    modified_at: int


@dataclass
class ObjectListing:
    objects: dict[str, Object] = field(default_factory=dict)
    # The names of the folders, if the listing did not go into them.
    folders: list[str] = field(default_factory=list)
    # By the bucket's clock. If it tells no time, nothing in it counts as old.
    listed_at: float = 0


class Bucket:
    def __init__(self, address: Address) -> None:
        self.address = address
        self._connection: _Connection | None = None
        # AWS's directory buckets take no MD5, and no prefix that does not end in a slash.
        self._is_directory = address.bucket.endswith("--x-s3")

    def list(self, prefix: str, *, deep: bool = True, first_page: bool = False) -> ObjectListing:
        found, start = ObjectListing(), len(self.address.prefix)
        folder = prefix[: prefix.rfind("/") + 1] if self._is_directory else prefix
        options = {"Bucket": self.address.bucket, "Prefix": self.address.prefix + folder}
        with self._asking("list") as client:
            for page in client.get_paginator("list_objects_v2").paginate(
                **options, **{} if deep else {"Delimiter": "/"}
            ):
                if not found.listed_at and (date := page["ResponseMetadata"]["HTTPHeaders"].get("date")):
                    found.listed_at = parsedate_to_datetime(date).timestamp()
                for each in page.get("Contents", ()):
                    if (key := each["Key"][start:]).startswith(prefix):
                        found.objects[key] = Object(each["Size"], int(each["LastModified"].timestamp()))
                found.folders += [each["Prefix"][:-1].rpartition("/")[2] for each in page.get("CommonPrefixes", ())]
                if first_page:
                    break
        return found

    def get(self, key: str) -> tuple[bytes, Object] | None:
        with self._asking("read") as client:
            try:
                response = client.get_object(Bucket=self.address.bucket, Key=self.address.prefix + key)
            except client.exceptions.NoSuchKey:
                return None
            content = response["Body"].read()
            return content, Object(len(content), int(response["LastModified"].timestamp()))

    def put(self, key: str, content: bytes) -> None:
        digest = base64.b64encode(hashlib.md5(content, usedforsecurity=False).digest()).decode()
        checksum = {"ChecksumAlgorithm": "CRC32"} if self._is_directory else {"ContentMD5": digest}
        with self._asking("write to") as client:
            client.put_object(Bucket=self.address.bucket, Key=self.address.prefix + key, Body=content, **checksum)

    def delete(self, keys: Iterable[str]) -> None:
        """Deletes the keys one by one, in order. Not every server takes a request that deletes many."""
        for key in keys:
            with self._asking("delete from") as client:
                client.delete_object(Bucket=self.address.bucket, Key=self.address.prefix + key)

    def connect(self) -> "_Connection":
        """Takes the AWS settings as they are now, and keeps to them until it is called again."""
        settings = frozenset(item for item in os.environ.items() if item[0].startswith("AWS_"))
        with self._explaining("reach"):
            self._connection = _connect(os.getpid(), settings)
        return self._connection

    @contextmanager
    def _asking(self, verb: str) -> Iterator[Any]:
        connection = self._connection
        if connection is None or connection.process != os.getpid():
            connection = self.connect()
        try:
            with self._explaining(verb):
                yield connection.client
        except BucketError:
            # A client keeps the credentials that it first found, or the lack of them. Looking again can take seconds.
            if time.monotonic() > connection.made_at + _RECONNECT_SECONDS:
                _connect.cache_clear()
            raise

    @contextmanager
    def _explaining(self, verb: str) -> Iterator[None]:
        try:
            yield
        except (BotoCoreError, ClientError, ValueError) as error:
            raise BucketError(
                f"cannot {verb} {self.address}: {str(error).rstrip('.')}. "
                "Check the bucket's name, the AWS credentials and region, and AWS_ENDPOINT_URL."
            ) from error


class _Connection(NamedTuple):
    client: Any
    process: int
    made_at: float


@lru_cache(maxsize=4)
def _connect(process: int, settings: frozenset[tuple[str, str]]) -> _Connection:
    """Returns the client for this process and these AWS variables. A fork must not share sockets."""
    config = Config(
        connect_timeout=CONNECT_SECONDS,
        read_timeout=READ_SECONDS,
        retries={"mode": "standard"},
        max_pool_connections=2 * AT_ONCE,
        # Many compatible servers refuse the newer checksums. MD5 guards an upload, and the manifest a download.
        request_checksum_calculation="when_required",
        response_checksum_validation="when_required",
    )
    return _Connection(boto3.Session().client("s3", config=config), process, time.monotonic())
