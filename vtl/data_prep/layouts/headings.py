"""The words that head a sheet's columns, and the `--columns` option that overrides them."""

import re

from vtl.errors import VtlError

ROLES = ("path", "label", "split", "group", "start", "end")

_UNIT = r"(time|timestamp)?(in)?(s|secs?|seconds|ms|msec|milliseconds|hh?mmss|mmss)?"
_OF_CLIP = r"(t|time|clip|segment|event|action|video)?"
LABEL_WORDS = "labels|label|classes|class|classname|category|categories|tags"
_OTHER_LABEL = (
    "tag|behaviou?r|action|activit(y|ies)|species|event|gesture|target|annotation|emotion"
    "|exercise|gloss|groundtruth|diagnosis"
)
_HEADINGS = {
    "path": "path|filepath|file|filename|videopath|imagepath|video|image|clip"
    "|(video|media|image|img|clip|movie|frames?|rel|relative|full)?(file)?(name|path|dir|folder)?",
    "label": "(second|secondary|primary|main|other|extra|true|video)?"
    rf"({LABEL_WORDS}|{_OTHER_LABEL})(s|name|id|index|idx|code|\d+|[ab])?",
    "split": "split|(data|dataset|traintest)split",
    "group": "(group|subject|site|camera|cam|cameratrap|location|station|deployment|participant"
    "|person|patient|actor|signer|speaker|performer|user|individual|session|recording"
    "|sourcevideo|video|youtube)(id|name|no|number|code)?|(source|animal)id",
    "start": f"{_OF_CLIP}(start|begin|onset|from){_UNIT}|(in|timein)",
    "end": f"{_OF_CLIP}(end|stop|offset|finish|until|to){_UNIT}|(out|timeout)",
    "duration": f"{_OF_CLIP}(duration|length){_UNIT}",
    "frames": "(start|begin|first|end|stop|last)frames?|frame(start|begin|end|stop)",
    "other": "|id|index|unnamed\\d*|no|number|.*(notes?|comments?|remarks?|description|confidence)"
    "|url|date|time|timestamp|fps|(num|n|total)?frames|framecount|width|height|size|fold|set"
    "|annotator|checked|verified|reviewed",
}


def plain(heading: str) -> str:
    """A heading in lower case, with only its letters and digits."""
    return re.sub(r"[\W_]", "", heading).lower()


def suits(role: str, heading: str) -> bool:
    """Whether a heading is one that people use for this role."""
    return bool(
        re.fullmatch(_HEADINGS[role], plain(heading)) and (plain(heading) or role == "other")
    )


def parse_option(text: str) -> dict[str, str]:
    """The value of `--columns`, such as `path=File,label=Cat+Dog,group=`, by role."""
    given: dict[str, str] = {}
    for part in re.split(r",(?=\s*\w+\s*=)", text) if text else ():
        role, has_value, value = (x.strip() for x in part.partition("="))
        role = "label" if role.lower() == "labels" else role.lower()
        is_known = role in ROLES or (role == "commas" and value in ("split", "keep"))
        if not (has_value and is_known) or (role in given and role != "label"):
            raise VtlError(
                f"--columns cannot use '{part}'. It takes ROLE=COLUMN, once for each of "
                f"{', '.join(ROLES)}, and commas=split or commas=keep."
            )
        given[role] = f"{given[role]}+{value}" if role in given else value
    return given


def header_score(given: dict[str, str], row: list[str]) -> int:
    """How many of the file column and the label column this row would name, as a header."""
    named = {role: {plain(x) for x in given.get(role, "").split("+")} for role in ("path", "label")}
    has = {
        role: any(suits(role, x) or (plain(x) in names and re.search(r"[^\d\W]", x)) for x in row)
        for role, names in named.items()
    }
    if has["label"] and not has["path"]:  # files may go by an id
        has["path"] = any(re.fullmatch(r"\w*id", plain(x)) for x in row)
    return len([role for role in has if has[role]]) if has["path"] else 0
