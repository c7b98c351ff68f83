"""Tells a bucket from a folder, and says where this machine keeps its part of a bucket."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from rotwatch.errors import RotwatchError
from rotwatch.trace.names import folder_name

Location = str | os.PathLike[str]
# In a bucket's local folder, the file that holds the bucket's address.
ADDRESS_FILE = "address"
# One slash will do, since a Path collapses the two.
_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):/+(.*)", re.DOTALL)
_BUCKET = re.compile(r"\w[\w.-]*", re.ASCII)


class Address(NamedTuple):
    bucket: str
    # Empty, or ending in a slash.
    prefix: str

    def __str__(self) -> str:
        return f"s3://{self.bucket}/{self.prefix}".removesuffix("/")

    def local_folder(self) -> Path:
        return _local_folders() / folder_name(str(self))


def bucket_address(location: Location) -> Address | None:
    """Returns the address of the bucket at a location, or None for a folder.

    A bucket's local folder stands for the bucket, or it could be gated as if it were whole.
    """
    text = os.fspath(location)
    if not (match := _SCHEME.fullmatch("s3://" if text == "s3:" else text)):
        path = Path(text).expanduser().absolute()
        is_local_folder = path.parent.name == "buckets" and path.parent == _local_folders()
        return bucket_address((path / ADDRESS_FILE).read_text("utf-8")) if is_local_folder else None
    scheme, (bucket, *folders) = match[1], match[2].split("/")
    if scheme.lower() != "s3":
        raise RotwatchError(
            f"a store can't be at a {scheme}:// address. Name a folder, or s3://bucket/prefix. "
            "For another service that speaks S3, also set AWS_ENDPOINT_URL."
        )
    # The address is not quoted, as it may hold a password.
    if not _BUCKET.fullmatch(bucket) or {".", ".."} & set(folders):
        raise RotwatchError(
            "the store's address must read s3://bucket/prefix. "
            "Credentials and the server come from the usual AWS settings, such as AWS_ENDPOINT_URL."
        )
    return Address(bucket, "".join(f"{folder}/" for folder in folders if folder))


def _local_folders() -> Path:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().absolute()
    return cache / "rotwatch" / "buckets"
