"""Which column of a sheet holds what: by `--columns`, by its heading, or by its cells."""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from vtl.data_prep.layouts import cells, scan
from vtl.data_prep.layouts.headings import LABEL_WORDS, ROLES, plain, suits
from vtl.data_prep.layouts.sheets import Sheet
from vtl.errors import VtlError

_SAMPLE_ROWS = 200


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
        """Give a role to these columns."""
        self.columns.roles[role] = indices
        self.left = [index for index in self.left if index not in indices]

    def named(self, role: str, text: str) -> list[int]:
        """The columns that `--columns` names for a role."""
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
        """The error that asks the user to name the column for a role."""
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
        """The columns left whose headings suit a role."""
        return [index for index in self.left if suits(role, self.names[index])]

    def only(self, role: str, choices: list[int]) -> list[int]:
        """The one choice, or none. Between several, the user must decide."""
        if len(choices) > 1:
            raise self.ask(f"the {role} could be {self.columns.listed(choices)}.", role, choices)
        return choices

    def decides(self, first: int, second: int) -> bool:
        """Whether the cell in the first column always tells the cell in the second."""
        return len({(x[first], x[second]) for _, x in self.sheet.rows}) == len(self.values[first])

    def are_flags(self, index: int) -> bool:
        """Whether a column holds nothing but yes and no."""
        flags = {
            cells.flag(x) for x in self.values[index] if x == "-" or not cells.is_placeholder(x)
        }
        return None not in flags

    def path(self, find: Callable[[str], str | None]) -> list[int]:
        """The column whose cells name the most files."""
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
            if re.fullmatch(r"(video|youtube|clip|yt)?id", plain(self.names[x]))
        ]
        if not headed + ids:
            raise self.ask("no column names files that are there.", "path", [])
        return (headed + ids)[:1]

    def split(self) -> list[int]:
        """The column that says train or test, if any does."""

        def holds_splits(index: int) -> bool:
            return self.values[index] != {""} and all(
                map(scan.split_named, self.values[index] - {""})
            )

        usual = [
            x for x in self.left if plain(self.names[x]) in ("set", "subset", "partition", "fold")
        ]
        named = [x for x in self.headed("split") if self.values[x] != {""}]
        named += [x for x in usual if any(map(scan.split_named, self.values[x]))]
        others = [x for x in self.left if holds_splits(x) and not suits("label", self.names[x])]
        return self.only("split", named or others)

    def times(self) -> None:
        """Give out the roles of a clip's start, and its end or duration."""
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
        """The column or columns that hold the labels."""
        if not self.sheet.header:
            return self.label_without_header(has_frame_folders)
        headed = self.headed("label")
        free = [
            x
            for x in self.left
            if not any(suits(role, self.names[x]) for role in ("other", "duration", "frames"))
        ]
        flags = [x for x in free if self.are_flags(x)]
        has_plain_label = any(re.fullmatch(LABEL_WORDS, plain(self.names[x])) for x in headed)
        if len(flags) > 1 and set(headed) <= set(flags) and not has_plain_label:
            others = [x for x in free if x not in flags and not suits("group", self.names[x])]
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
        free = [x for x in free if not suits("group", self.names[x])]
        if not free:
            raise self.ask("no column seems to hold the labels.", "label", self.left)
        return self.only("label", free)

    def among_label_headings(self, headed: list[int]) -> list[int]:
        """Several label columns count together only if they are numbered alike."""
        headed = [x for x in headed if self.values[x] != {""}] or headed[:1]
        numbering = r"^(second|secondary|primary|main|other|extra)|s?(\d+|(?<=label)[ab])?$"
        if len({re.sub(numbering, "", plain(self.names[x])) for x in headed}) == 1:
            return headed
        if all(self.decides(x, headed[0]) and self.decides(headed[0], x) for x in headed):
            # They say the same thing, as a name and as a number.
            order = [*LABEL_WORDS.split("|"), *(plain(self.names[x]) for x in headed)]
            return [min(headed, key=lambda x: order.index(plain(self.names[x])))]
        return self.only("label", headed)

    def label_without_header(self, has_frame_folders: bool) -> list[int]:
        """The labels come after the file, and before any split."""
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
        """The column whose values must each stay on one side of the split, if any."""
        if not self.sheet.header:
            split = self.columns.roles["split"]
            return [x for x in self.left if split and x == split[0] + 1]
        headed = self.headed("group")
        if stated := [x for x in headed if plain(self.names[x]) in ("group", "groupid")]:
            return stated[:1]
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
