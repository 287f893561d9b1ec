"""Points from an answer that fails to the earlier answers that it builds on."""

from collections.abc import Collection

from msgspec.structs import replace

from tensorschool.checking.model import Verdict


def with_earlier_faults(verdict: Verdict, failing: Collection[str]) -> Verdict:
    """The verdict, led by the names of the failing answers that its code calls."""
    faulty = [name for name in verdict.builds_on if name in failing]
    if verdict.status == "passed" or not faulty:
        return verdict
    names, one = " and ".join(f"`{name}`" for name in faulty), len(faulty) == 1
    lead = (
        f"This builds on {names}, which {'does' if one else 'do'} not pass. "
        f"Fix {'that' if one else 'those'} first: the fault may be there."
    )
    # A blank earlier answer makes this one look blank too, so its own message would mislead.
    own = (verdict.message, *verdict.details) if verdict.status == "failed" else ()
    return replace(verdict, message=lead, details=own)
