"""What one of `doctor`'s checks found."""

from typing import Literal, NamedTuple


class CheckResult(NamedTuple):
    level: Literal["ok", "warn", "FAIL"]
    subject: str
    text: str
    mend: str = ""


def ok(subject: str, text: str) -> CheckResult:
    return CheckResult("ok", subject, text)


def warn(subject: str, text: str, mend: str) -> CheckResult:
    """A warning is for something that works now, but poorly or not for long."""
    return CheckResult("warn", subject, text, mend)


def fail(subject: str, text: str, mend: str = "") -> CheckResult:
    """`mend` may be left out where the text already says what to do."""
    return CheckResult("FAIL", subject, text, mend)
