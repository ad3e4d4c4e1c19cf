"""Why an input gave no usable audio."""

from dataclasses import dataclass
from enum import StrEnum


class FailureCode(StrEnum):
    IO_ERROR = "io_error"  # The machine failed, and the file may be valid.
    UNDECODABLE = "undecodable"
    OUT_OF_RANGE = "out_of_range"  # Its sample rate or its duration.
    SILENT = "silent"


@dataclass(frozen=True)
class DecodeFailure:
    """The result for an unusable input. `reason` is for people, and follows the input's name."""

    code: FailureCode
    reason: str

    @classmethod
    def from_io_error(cls, detail: str | None) -> "DecodeFailure":
        return cls(FailureCode.IO_ERROR, f"cannot be read: {detail}")

    @classmethod
    def from_decoder_error(cls, detail: str | None) -> "DecodeFailure":
        return cls(FailureCode.UNDECODABLE, f"cannot be decoded: {detail}")

    @property
    def is_transient(self) -> bool:
        """Whether another attempt on the same file may succeed."""
        return self.code == FailureCode.IO_ERROR


class DecodeError(Exception):
    """Carries a `DecodeFailure` out of the decoder."""

    def __init__(self, failure: DecodeFailure):
        super().__init__(failure)
        self.failure = failure
