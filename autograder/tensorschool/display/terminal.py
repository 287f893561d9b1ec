"""Printing to a stream that cannot encode every character, such as a pipe on Windows."""

import codecs

STAND_INS = "tensorschool.stand_ins"  # an error handler, for `encode` and for streams

_ASCII = dict(zip("✓✗○×·→←↓▁▂▃▄▅▆▇█", "+xox-><v12345678", strict=True)) | {"…": "..."}


def _stand_ins(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    return "".join(_ASCII.get(c, "?") for c in error.object[error.start : error.end]), error.end


codecs.register_error(STAND_INS, _stand_ins)
