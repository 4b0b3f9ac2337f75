"""What every section of the settings has in common."""

import os
import re
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict

UserPath = Annotated[Path, AfterValidator(lambda path: expanded(path).absolute())]
listed = BeforeValidator(lambda given: re.findall(r"""[^][()\s,"']+""", given) if isinstance(given, str) else given)
"""A list may also be one text, as `a, b` or `["a", "b"]`."""


def expanded(path: str | Path) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path's own raises on ~nobody)


class Section(BaseModel):
    # Values stay out of validation errors, since one may be a password.
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        defer_build=True,
        hide_input_in_errors=True,
        coerce_numbers_to_str=True,
        allow_inf_nan=False,
        str_max_length=10_000,  # any limit also refuses a variable that is not UTF-8
    )
