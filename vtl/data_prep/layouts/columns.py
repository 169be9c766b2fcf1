"""Which column of a sheet holds what: by `--columns`, by its heading, or by its cells."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from vtl.data_prep.layouts import cells, scan
from vtl.data_prep.layouts.sheets import Sheet
from vtl.errors import VtlError

ROLES = ("path", "label", "split", "group", "start", "end")

_UNIT = r"(time|timestamp)?(in)?(s|secs?|seconds|ms|msec|milliseconds|hh?mmss|mmss)?"
_OF_CLIP = r"(t|time|clip|segment|event|action|video)?"
_LABEL = "labels|label|classes|class|classname|category|categories|tags"
_OTHER_LABEL = (
    "tag|behaviou?r|action|activit(y|ies)|species|event|gesture|target|annotation|emotion"
    "|exercise|gloss|groundtruth|diagnosis"
)
_HEADINGS = {
    "path": "path|filepath|file|filename|videopath|imagepath|video|image|clip"
    "|(video|media|image|img|clip|movie|frames?|rel|relative|full)?(file)?(name|path|dir|folder)?",
    "label": f"(second|secondary|primary|main|other|extra|true|video)?({_LABEL}|{_OTHER_LABEL})"
    r"(s|name|id|index|idx|code|\d+|[ab])?",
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
_SAMPLE_ROWS = 200


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).lower()


def _is(role: str, heading: str) -> bool:
    return bool(
        re.fullmatch(_HEADINGS[role], _plain(heading)) and (_plain(heading) or role == "other")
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
    named = {
        role: {_plain(x) for x in given.get(role, "").split("+")} for role in ("path", "label")
    }
    has = {
        role: any(_is(role, x) or (_plain(x) in names and re.search(r"[^\d\W]", x)) for x in row)
        for role, names in named.items()
    }
    if has["label"] and not has["path"]:  # files may go by an id
        has["path"] = any(re.fullmatch(r"\w*id", _plain(x)) for x in row)
    return len([role for role in has if has[role]]) if has["path"] else 0


@dataclass
class Columns:
    """The columns that hold each role, by index. Only `label` may have several."""

    names: list[str]
    roles: dict[str, list[int]] = field(default_factory=dict)
    are_flags: bool = False
    """Whether each label column stands for one class, and holds yes or no."""

    def __str__(self) -> str:
        words = {
            "path": "files",
            "label": "flags" if self.are_flags else "labels",
            "group": "groups",
        }
        used = [x for indices in self.roles.values() for x in indices]
        parts = [
            f"{words.get(role, role)} from {self.listed(self.roles[role])}"
            for role in (*ROLES, "duration")
            if self.roles.get(role)
        ]
        unused = [index for index in range(len(self.names)) if index not in used]
        return "; ".join(parts) + (f". Unused: {self.listed(unused)}." if unused else ".")

    def listed(self, indices: list[int]) -> str:
        """The columns' names, for a message."""
        names = [f"'{self.names[x]}'" if self.names[x] else f"column {x + 1}" for x in indices]
        return ", ".join(names[:12]) + (f" and {len(names) - 12} more" if names[12:] else "")


class _Reader:
    """Gives the roles out in turn, each among the columns that are left."""

    def __init__(self, sheet: Sheet, given: dict[str, str]) -> None:
        self.sheet, self.names = sheet, sheet.header or [""] * len(sheet.rows[0][1])
        self.columns = Columns(self.names)
        self.values = [{row[x] for _, row in sheet.rows} for x in range(len(self.names))]
        self.left = [x for x, values in enumerate(self.values) if values != {""} or self.names[x]]
        for role in ROLES:
            if role in given:
                self.take(role, self.named(role, given[role]))

    def take(self, role: str, indices: list[int]) -> None:
        self.columns.roles[role] = indices
        self.left = [index for index in self.left if index not in indices]

    def named(self, role: str, text: str) -> list[int]:
        found = [
            x for x, name in enumerate(self.names) if text and name.casefold() == text.casefold()
        ]
        if not found and text.isdecimal() and 1 <= int(text) <= len(self.names):
            found = [int(text) - 1]
        if not found and role == "label" and "+" in text:
            return [x for part in text.split("+") for x in self.named(role, part.strip())]
        if len(found) != 1 and (text or role in ("path", "label")):
            every = self.columns.listed(list(range(len(self.names))))
            raise VtlError(
                f"{self.sheet.file}: --columns {role}={text} names {len(found) or 'none'} of its "
                f"columns. Give a number, or one of {every}."
            )
        return found

    def ask(self, problem: str, role: str, choices: list[int]) -> VtlError:
        likely = sorted(choices, key=lambda x: (len(self.values[x]), -x))[:1]
        example = (self.names[likely[0]] or likely[0] + 1) if likely else "COLUMN"
        example = f'"{example}"' if re.search(r"\W", str(example)) else example
        hint = {
            "label": ", or join several with +",
            "path": ", or a pattern such as path={ID}.mp4",
        }.get(role, f", or {role}= for none")
        return VtlError(
            f"{self.sheet.file}: {problem} Say which with --columns {role}={example}{hint}."
        )

    def headed(self, role: str) -> list[int]:
        return [index for index in self.left if _is(role, self.names[index])]

    def only(self, role: str, choices: list[int]) -> list[int]:
        if len(choices) > 1:
            raise self.ask(f"the {role} could be {self.columns.listed(choices)}.", role, choices)
        return choices

    def decides(self, first: int, second: int) -> bool:
        """Whether the cell in the first column always tells the cell in the second."""
        return len({(x[first], x[second]) for _, x in self.sheet.rows}) == len(self.values[first])

    def are_flags(self, index: int) -> bool:
        flags = {
            cells.flag(x) for x in self.values[index] if x == "-" or not cells.is_placeholder(x)
        }
        return None not in flags

    def path(self, find: Callable[[str], str | None]) -> list[int]:
        rows = self.sheet.rows[:: 1 + len(self.sheet.rows) // _SAMPLE_ROWS]
        headed = self.headed("path") if self.sheet.header else self.left[:1]
        for choices in (headed, self.left):
            found = {x: {find(row[x]) for _, row in rows} - {None} for x in choices}
            best = max(found.values(), key=len, default=set())
            tied = [x for x in choices if len(found[x]) == len(best)]
            if best:
                return tied[:1] if all(found[x] == best for x in tied) else self.only("path", tied)
        ids = [
            x
            for x in self.left
            if re.fullmatch(r"(video|youtube|clip|yt)?id", _plain(self.names[x]))
        ]
        if not headed + ids:
            raise self.ask("no column names files that are there.", "path", [])
        return (headed + ids)[:1]

    def split(self) -> list[int]:
        def holds_splits(index: int) -> bool:
            return self.values[index] != {""} and all(
                map(scan.split_named, self.values[index] - {""})
            )

        usual = [
            x for x in self.left if _plain(self.names[x]) in ("set", "subset", "partition", "fold")
        ]
        named = [x for x in self.headed("split") if self.values[x] != {""}]
        named += [x for x in usual if any(map(scan.split_named, self.values[x]))]
        others = [x for x in self.left if holds_splits(x) and not _is("label", self.names[x])]
        return self.only("split", named or others)

    def times(self) -> None:
        for role in ("start", "end"):
            if role not in self.columns.roles:
                found = [x for x in self.headed(role) if self.values[x] != {""}]
                if found or not self.headed("frames"):
                    self.take(role, self.only(role, found))
                else:
                    raise self.ask(
                        "clips must be given in seconds or h:mm:ss, not in frames.", role, []
                    )
        start, end = self.columns.roles["start"], self.columns.roles["end"]
        if start and not end:
            self.take("duration", self.headed("duration")[:1])
            if not self.columns.roles["duration"]:
                raise self.ask(f"{self.columns.listed(start)} is a start with no end.", "start", [])
        if end and not start:
            raise self.ask(f"{self.columns.listed(end)} is an end with no start.", "end", [])

    def label(self, has_frame_folders: bool) -> list[int]:
        if not self.sheet.header:
            return self.label_without_header(has_frame_folders)
        headed = self.headed("label")
        free = [
            x
            for x in self.left
            if not any(_is(role, self.names[x]) for role in ("other", "duration", "frames"))
        ]
        flags = [x for x in free if self.are_flags(x)]
        has_plain_label = any(re.fullmatch(_LABEL, _plain(self.names[x])) for x in headed)
        if len(flags) > 1 and set(headed) <= set(flags) and not has_plain_label:
            others = [x for x in free if x not in flags and not _is("group", self.names[x])]
            if others:
                listed = self.columns.listed
                raise self.ask(
                    f"the labels could be {listed(others)}, or the flags {listed(flags)}.",
                    "label",
                    others,
                )
            return flags
        if headed:
            return self.among_label_headings(headed)
        free = [x for x in free if not _is("group", self.names[x])]
        if not free:
            raise self.ask("no column seems to hold the labels.", "label", self.left)
        return self.only("label", free)

    def among_label_headings(self, headed: list[int]) -> list[int]:
        headed = [x for x in headed if self.values[x] != {""}] or headed[:1]
        numbering = r"^(second|secondary|primary|main|other|extra)|s?(\d+|(?<=label)[ab])?$"
        if len({re.sub(numbering, "", _plain(self.names[x])) for x in headed}) == 1:
            return headed
        if all(self.decides(x, headed[0]) and self.decides(headed[0], x) for x in headed):
            # They say the same thing, as a name and as a number.
            order = [*_LABEL.split("|"), *(_plain(self.names[x]) for x in headed)]
            return [min(headed, key=lambda x: order.index(_plain(self.names[x])))]
        return self.only("label", headed)

    def label_without_header(self, has_frame_folders: bool) -> list[int]:
        split = self.columns.roles["split"]
        choices = [x for x in self.left if not split or x < split[0]] or self.left
        if not choices:
            raise VtlError(
                f"{self.sheet.file}: each row should hold a file's name, then its label."
            )
        if all(map(self.are_flags, choices)):
            return choices
        if (
            has_frame_folders
            and len(choices) == 2
            and all(map(str.isdecimal, self.values[choices[0]]))
        ):
            return choices[1:]  # as TSN and TSM list them: folder, count of frames, label
        return self.only("label", choices)

    def group(self) -> list[int]:
        if not self.sheet.header:
            split = self.columns.roles["split"]
            return [x for x in self.left if split and x == split[0] + 1]
        headed = self.headed("group")
        if plain := [x for x in headed if _plain(self.names[x]) in ("group", "groupid")]:
            return plain[:1]
        (path,) = self.columns.roles["path"]
        headed = [x for x in headed if len(self.values[x]) > 1 and not self.decides(x, path)]
        # Keeping each site on one side keeps its cameras there too.
        widest = [x for x in headed if all(self.decides(other, x) for other in headed)]
        return widest[:1] or self.only("group", headed)


def find_columns(sheet: Sheet, given: dict[str, str], find: Callable[[str], str | None]) -> Columns:
    """Give each column of a sheet its role. `find` says which file a cell names, if any."""
    reader = _Reader(sheet, given)
    roles = reader.columns.roles
    if "path" not in roles:
        reader.take("path", reader.path(find))
    if "split" not in roles:
        reader.take("split", reader.split())
    reader.times()
    if "label" not in roles:
        found = (find(row[roles["path"][0]]) for _, row in sheet.rows[:_SAMPLE_ROWS])
        reader.take("label", reader.label(any(x and os.path.isdir(x) for x in found)))
    if "group" not in roles:
        reader.take("group", reader.group())
    reader.columns.are_flags = len(roles["label"]) > 1 and all(
        map(reader.are_flags, roles["label"])
    )
    return reader.columns
