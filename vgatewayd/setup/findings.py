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
    """It works, but may not for long, or not as well as it could."""
    return CheckResult("warn", subject, text, mend)


def fail(subject: str, text: str, mend: str = "") -> CheckResult:
    """Without a mend where the text is an error that gives its own."""
    return CheckResult("FAIL", subject, text, mend)
