"""Finding the file that a cell of a sheet names."""

import os
import re
import unicodedata
from collections import defaultdict
from functools import cached_property
from pathlib import Path

from vtl.data_prep.items import Kind
from vtl.data_prep.layouts import scan


def tidy_path(text: str) -> str:
    """A listed path, with the separators of this system."""
    return os.path.normpath(text.replace("\\", "/"))


def _key(name: str) -> str:
    """The same whatever the letter case, and after a spreadsheet has dropped leading zeros."""
    name = unicodedata.normalize("NFC", name).casefold()
    return name.lstrip("0") if name.isdecimal() else name


class Locator:
    """Looks where a path leads from each of `roots`, and then for its name below the last."""

    def __init__(self, roots: list[Path], kind: Kind) -> None:
        self._roots, self._kind = [str(root) for root in roots], kind

    @cached_property
    def _by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in scan.media_files(Path(self._roots[-1]), self._kind):
            name = os.path.basename(path)
            stem = os.path.splitext(name)[0]
            # Downloads are named `title [ID]`, and clips cut from them `ID_START_END`.
            ids = re.findall(r"\[([\w-]{11})\]$", stem) + re.findall(r"^(.{11})_\d{6}_\d{6}$", stem)
            for key in {_key(x) for x in (name, stem, *ids)}:
                found[key].append(path)
        return found

    def _at(self, listed: str) -> str | None:
        forms = [listed]
        if not listed.isascii():
            forms += [unicodedata.normalize("NFC", listed), unicodedata.normalize("NFD", listed)]
        for root in self._roots:
            for form in forms:
                path = os.path.join(root, form)
                if os.path.exists(path) and (
                    not os.path.isdir(path) or scan.is_frame_folder(path, self._kind)
                ):
                    return path
        return None

    def find_all(self, listed: str) -> list[str]:
        """Every file that a tidy path may mean. The folders that it names must agree."""
        if listed == "." or "\0" in listed:
            return []
        if path := self._at(listed):
            return [path]
        *folders, name = map(_key, listed.split(os.sep))

        def agrees(path: str) -> bool:
            above = map(_key, path[len(self._roots[-1]) :].strip(os.sep).split(os.sep)[-2::-1])
            return all(a == b for a, b in zip(above, reversed(folders), strict=False))

        return list(filter(agrees, self._by_name.get(name, ())))

    def find_any(self, text: str) -> str | None:
        """A file that a cell may mean."""
        return next(iter(self.find_all(tidy_path(text))), None)
