"""What the text in one cell of a sheet means: labels, a flag, a time, or nothing."""

import math
import re

from vtl.data_prep.layouts import scan

_PLACEHOLDER = re.compile(
    r"[-\u2013\u2014?._]+|-1(\.0+)?|#?n[./]?a\.?|<na>|nan|null|nil|tb[acd]|to ?do|unknown"
    r"|unsure|unclear|not sure|undefined|unassigned|missing|"
    r"(un|not )label?led|not applicable|#[a-z/0]+[!?]",
    re.IGNORECASE,
)
_NO_CLASS = ("none", "no label", "(background)")
_YES = frozenset(["1", "true", "t", "yes", "y", "x", "\u2713", "\u2714"])
_NO = frozenset(["0", "false", "f", "no", "n", "-", ""])
_SECONDS = r"\d{1,12}(?:[.,]\d*)?|\.\d+|\d(?:\.\d*)?[eE][+-]?\d\d?"
_TIME = re.compile(rf"(?:(?:(\d{{1,4}}):)?(\d{{1,5}}):)?({_SECONDS}) ?(?:s|sec)?")
_TIMED_LABEL = re.compile(r"(\S+) (\d+\.\d+) (\d+\.\d+)")


def is_placeholder(text: str) -> bool:
    """Whether the text only says that the value is not known, as N/A does."""
    return bool(_PLACEHOLDER.fullmatch(text))


def flag(text: str) -> bool | None:
    """True for 1, yes or a tick; False for 0, no or a blank; None for any other text."""
    text = re.sub(r"^([01])([.,]0*)?(e\+?0+)?$", r"\1", text.lower())
    return text in _YES if text in _YES or text in _NO else None


def plain(text: str) -> str:
    """A name with its spaces tidied. A whole number loses the `.0` that spreadsheets add."""
    number = re.fullmatch(r"([0-9]{1,18})(?:\.0+)?", text)
    return str(int(number[1])) if number else scan.text_of(" ".join(text.split()))


def labels(text: str, split_at_commas: bool) -> list[str]:
    """The labels in a cell. They are joined by `;` or `|`, or written as a list in brackets."""
    if is_list := text.startswith("[") and text.endswith("]"):
        text = text[1:-1]
    names = (x.strip() for x in re.split("[;|,]" if split_at_commas or is_list else "[;|]", text))
    tidied = (plain(name.strip("'\"") if is_list else name) for name in names)
    return [name for name in tidied if name and name.lower() not in _NO_CLASS]


def timed_label(text: str) -> tuple[str, float, float] | None:
    """The parts of a label that carries its own start and end, such as `wave 1.50 4.00`."""
    match = _TIMED_LABEL.fullmatch(text)
    return (match[1], float(match[2]), float(match[3])) if match else None


def seconds(text: str) -> float:
    """A time in seconds, m:ss or h:mm:ss, with a point or a comma. Other text gives NaN."""
    if thousands := re.fullmatch(r"(\d{1,3})(?:,(\d{3}\.\d+)|\.(\d{3},\d+)|\s(\d{3}.*))", text):
        text = "".join(thousands.groups(default=""))
    if not (match := _TIME.fullmatch(text)):
        return math.nan
    hours, minutes, rest = match.groups(default="0")
    return 3600 * int(hours) + 60 * int(minutes) + float(rest.replace(",", "."))
