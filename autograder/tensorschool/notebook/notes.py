"""What grading tells the student and the instructor about a submission, beside its marks."""

from typing import Literal

import msgspec

Kind = Literal["repaired", "unclear", "unreadable", "not reproduced", "limit", "visible only"]


class Note(msgspec.Struct, frozen=True):
    kind: Kind
    text: str
    file: str = ""  # the submitted file that it is about, if it is about one

    @property
    def is_flag(self) -> bool:
        """Whether a person should look at the notebook."""
        return self.kind in ("unclear", "unreadable", "not reproduced")
