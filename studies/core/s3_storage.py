"""Stored files in an S3 bucket."""

from collections.abc import Iterator
from contextlib import closing

from storages.backends.s3 import S3Storage

from studies.core.storage import CHUNK_BYTES


class RangeS3Storage(S3Storage):
    def read_part(self, name: str, start: int, end: int) -> Iterator[bytes]:
        """Yield bytes `start` to `end` (exclusive). `open` would download the whole object."""
        response = self.bucket.Object(name).get(Range=f"bytes={start}-{end - 1}")
        with closing(response["Body"]) as body:
            yield from body.iter_chunks(CHUNK_BYTES)
