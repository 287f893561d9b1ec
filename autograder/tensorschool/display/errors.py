"""Shows a real error without stopping Run All."""

from collections.abc import Iterator
from contextlib import contextmanager

from tensorschool.checking.observing.learner_code import failure_of
from tensorschool.display.picture import MONO, ORANGE, Picture, box, code, element


@contextmanager
def expect_error(kind: type[Exception]) -> Iterator[None]:
    """Runs a block that is meant to raise `kind`, and shows the error that it raised."""
    try:
        yield
    except kind as error:
        failure = failure_of(error)
        line, said = failure.line.text if failure.line else "", f"{failure.kind}: {failure.message}"
        html = box(ORANGE, code(line), element("div", f"{MONO};white-space:pre-wrap", said))
        Picture(f"{line}\n{said}", html).show()
    else:
        raise AssertionError(f"This block was meant to raise {kind.__name__}, and did not.")
