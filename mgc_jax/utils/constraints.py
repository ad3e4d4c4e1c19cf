"""Constrained types for schemas. Each `description` completes the error "KEY must be ..."."""

from typing import Annotated

from msgspec import Meta


def limit_range(minimum: int, maximum: int, noun: str = "an integer") -> Meta:
    """Return a closed interval's constraint, as in `Annotated[int, limit_range(1, 10)]`."""
    return Meta(ge=minimum, le=maximum, description=f"{noun} from {minimum:,} to {maximum:,}")


def limit_positive(maximum: int) -> Meta:
    return Meta(gt=0, le=maximum, description=f"a number above 0 and at most {maximum:,}")


PositiveInt = Annotated[int, limit_range(1, 10**9)]
NonNegativeInt = Annotated[int, limit_range(0, 10**9)]
PositiveFloat = Annotated[float, Meta(gt=0, description="a number above 0")]
NonNegativeFloat = Annotated[float, Meta(ge=0, description="a number of at least 0")]
Fraction = Annotated[float, Meta(ge=0, lt=1, description="at least 0 and under 1")]
Seed = Annotated[int, Meta(ge=0, lt=2**31, description="an integer from 0 to 2147483647")]
Flag = Annotated[bool, Meta(description="true or false")]
