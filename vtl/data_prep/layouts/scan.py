"""Finding media and annotation files among whatever else a folder holds."""

import fnmatch
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from vtl.data_prep.items import Kind
from vtl.errors import VtlError

_NEVER_MEDIA = (
    "txt csv tsv json xml md html htm pdf ini db log nfo url lnk py sh yaml yml mat npy md5 "
    "srt vtt ass sub thm xmp aae part ytdl description zip tar gz rar 7z doc docx xls xlsx "
    "mp3 m4a wav flac aac opus"
)
# Any other name gets its chance, and is rejected by name if it does not decode.
_STRAY = {
    "videos": frozenset(f"{_NEVER_MEDIA} jpg jpeg png webp bmp tif tiff heic".split()),
    "images": frozenset(f"{_NEVER_MEDIA} mp4 mov avi mkv webm".split()),
}
_SPLIT_NAMES = {
    "train": "train", "training": "train", "test": "test", "testing": "test",
    "val": "val", "valid": "val", "validation": "val",
}  # fmt: skip


def is_hidden(name: str) -> bool:
    """Whether a name is one of the system's own, and not the user's."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def is_media(name: str, kind: Kind) -> bool:
    """Whether a file of this name may be a video or image of that kind."""
    return not is_hidden(name) and os.path.splitext(name)[1][1:].lower() not in _STRAY[kind]


def subfolders(folder: Path) -> list[Path]:
    """The folders in `folder` that are not hidden, in order."""
    with os.scandir(folder) as entries:
        return sorted(Path(x.path) for x in entries if x.is_dir() and not is_hidden(x.name))


def media_files(folder: Path, kind: Kind, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Every media file below `folder` in a fixed order, through links but not round a loop."""
    real = os.path.realpath(folder)
    if real in above:
        return
    with os.scandir(folder) as found:
        entries = sorted((entry.name, entry.path, entry.is_dir()) for entry in found)
    for name, path, is_folder in entries:
        if is_folder and not is_hidden(name):
            yield from media_files(Path(path), kind, (*above, real))
        elif not is_folder and is_media(name, kind):
            yield path


def by_stem(folder: Path, kind: Kind) -> dict[str, str]:
    """Media files by name without extension, or by the `[id]` that yt-dlp adds to a title."""
    found: dict[str, str] = {}
    for path in filter(os.path.isfile, media_files(folder, kind)):
        stem = os.path.splitext(os.path.basename(path))[0]
        if downloaded := re.search(r"\[([\w-]{11})\]$", stem):
            stem = downloaded[1]
        if stem not in found or os.path.getsize(path) > os.path.getsize(found[stem]):
            found[stem] = path
    return found


def find_files(folder: Path, pattern: str, depth: int = 4) -> list[Path]:
    """The shallowest files or folders whose names match, in any letter case."""
    level = [folder]
    for remaining in range(depth, 0, -1):
        found = [
            parent / name
            for parent in level
            for name in sorted(os.listdir(parent))
            if fnmatch.fnmatchcase(name.lower(), pattern.lower()) and not is_hidden(name)
        ]
        if found or remaining == 1:
            return found
        level = [child for parent in level for child in subfolders(parent)]
    return []


def require_file(folder: Path, name: str) -> Path:
    """The shallowest file of that name below `folder`."""
    if found := find_files(folder, name):
        return found[0]
    raise VtlError(f"{folder}: no {name} there; --annotations names the folder that has it")


def text_of(name: str) -> str:
    """A name that can be stored, and is the same whichever system spelled its accents."""
    return unicodedata.normalize("NFC", name.encode(errors="backslashreplace").decode())


def split_named(name: str) -> str | None:
    """ "train", "val" or "test" if `name` is a word for one of them."""
    return _SPLIT_NAMES.get(name.strip().lower())


def split_roles(present: set[str]) -> tuple[dict[str, str], list[str]]:
    """Validation data is the test split, unless there is one: then it is trained on."""
    both = {"val", "test"} <= present
    notes = ["The validation split is trained on, as there is a test split too."] if both else []
    return {"train": "train", "test": "test", "val": "train" if both else "test", "": ""}, notes


def class_order(names: set[str], where: Path) -> list[str]:
    """Sorted, by value if all are numbers. Names that differ only in case are refused."""
    seen: dict[str, str] = {}
    for name in sorted(names):
        if (other := seen.setdefault(name.casefold(), name)) != name:
            raise VtlError(f"{where}: are '{other}' and '{name}' one class? Spell them alike")
    return sorted(seen.values(), key=int) if all(map(str.isdecimal, names)) else sorted(names)
