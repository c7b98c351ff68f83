"""Opens the store at a folder or an s3:// address."""

from rotwatch.trace.location import Location, bucket_address
from rotwatch.trace.store import Store


def store_at(location: Location) -> Store:
    if bucket_address(location) is None:
        return Store(location)
    from rotwatch.trace.bucket.store import BucketStore

    return BucketStore(location)
