"""The error of a failed bucket request, which can be caught without importing fsspec."""

from typing import Self


class BucketError(OSError):
    """A request failed after its retries. It implies nothing about what the bucket holds."""

    @classmethod
    def from_cause(cls, uri: str, cause: Exception) -> Self:
        reason = " ".join(str(cause).split()) or type(cause).__name__
        return cls(
            f"The request for {uri} failed ({reason}). Check your credentials, permissions and "
            "connection, and run the same command again."
        )
