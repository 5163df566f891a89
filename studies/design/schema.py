"""The base model and the string types of a protocol's schema."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, StringConstraints

NO_NUL_PATTERN = r"^[^\x00]*$"  # PostgreSQL cannot store NUL

Key = Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]{0,39}$")]
ShortText = Annotated[
    str,
    StringConstraints(strip_whitespace=True, min_length=1, max_length=300, pattern=NO_NUL_PATTERN),
]
LongText = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=20_000, pattern=NO_NUL_PATTERN)
]


class FrozenSchema(BaseModel):
    """An immutable model that rejects unknown fields, NaN and infinity."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
