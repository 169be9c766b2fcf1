"""Finding media and annotation files among whatever else a folder holds."""

import fnmatch
import os
import re
import unicodedata
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from vtl.data_prep.items import Kind
from vtl.errors import VtlError
from vtl.media.numbered import frames_in

_NEVER_MEDIA = (
    "txt csv tsv json xml md html htm pdf ini db log nfo url lnk py sh yaml yml mat npy md5 "
    "srt vtt ass sub thm xmp aae part ytdl description zip tar gz rar 7z doc docx xls xlsx ods "
    "mp3 m4a wav flac aac opus"
)
# Any other name gets its chance, and is rejected by name if it does not decode.
_STRAY = {
    "videos": frozenset(
        f"{_NEVER_MEDIA} jpg jpeg png webp bmp tif tiff heic heif avif ppm pgm".split()
    ),
    "images": frozenset(f"{_NEVER_MEDIA} mp4 mov avi mkv webm".split()),
}
_VIDEO_NAME = re.compile(
    r"[^.].*\.(mp4|m4v|mov|avi|mkv|webm|wmv|flv|mpe?g|m?ts|3gp)", re.IGNORECASE
)
_THUMBNAILS = re.compile(
    r"^(thumb|poster|preview|cover|screenshot)|thumb(s|nails?)$", re.IGNORECASE
)
_SPLIT_NAMES = {
    "train": "train", "training": "train", "test": "test", "testing": "test",
    "val": "val", "valid": "val", "validation": "val", "dev": "val",
}  # fmt: skip


def is_hidden(name: str) -> bool:
    """Whether a name is one of the system's own, and not the user's."""
    return name.startswith(".") or name in ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


def is_media(name: str, kind: Kind) -> bool:
    """Whether a file of this name may be a video or image of that kind."""
    is_stray = is_hidden(name) or name in ("LICENSE", "README")
    return not is_stray and os.path.splitext(name)[1][1:].lower() not in _STRAY[kind]


def is_named_as_video(name: str) -> bool:
    """Whether a name has one of the usual endings of a video."""
    return bool(_VIDEO_NAME.fullmatch(name))


def _is_within(path: str, folder: str) -> bool:
    return os.path.join(path, "").startswith(os.path.join(folder, ""))


def _leads_up(link: str) -> bool:
    """Whether a link leads to a folder above itself, by the path it was reached on."""
    target = os.path.realpath(link)
    return any(_is_within(os.path.realpath(x), target) for x in Path(link).absolute().parents)


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return os.path.isdir(entry.path) if entry.is_symlink() else entry.is_dir()


def _folders_among(entries: Iterable[os.DirEntry[str]]) -> list[os.DirEntry[str]]:
    folders = (x for x in entries if _is_folder(x) and not is_hidden(x.name))
    return [x for x in folders if not (x.is_symlink() and _leads_up(x.path))]


def subfolders(folder: Path) -> list[Path]:
    """The folders in `folder` that are not hidden, in order."""
    with os.scandir(folder) as entries:
        return sorted(Path(x.path) for x in _folders_among(entries))


def is_frame_folder(folder: str, kind: Kind) -> bool:
    """Whether a folder is one video, as numbered pictures. Beside videos, those are thumbnails."""
    if kind != "videos" or _THUMBNAILS.search(os.path.basename(folder)) or not frames_in(folder):
        return False
    files = (x for x in media_files(Path(folder), kind) if not os.path.isdir(x))
    return not any(os.path.splitext(x)[1] for x in files)


def media_files(folder: Path, kind: Kind, fence: Collection[str] = ()) -> Iterator[str]:
    """Every media file and folder of frames below `folder`, in a fixed order.

    Links are followed, but not upwards, and not into or above the folders of `fence`.
    """
    visited = set()

    def walk(folder: str) -> Iterator[str]:
        if (real := os.path.realpath(folder)) in visited:
            return
        visited.add(real)
        with os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: entry.name)
        folders = {x.name for x in _folders_among(entries)}
        videos = {
            os.path.splitext(x.name)[0] for x in entries if folders and is_named_as_video(x.name)
        }
        if videos:
            videos.add("")  # for a folder that is just called frames/
        for entry in entries:
            if entry.name not in folders:
                if is_media(entry.name, kind) and not _is_folder(entry):
                    yield entry.path
            elif entry.is_symlink() and _crosses(os.path.realpath(entry.path), fence):
                continue
            elif not is_frame_folder(entry.path, kind):
                yield from walk(entry.path)
            elif re.sub(r"[_-]?frames$", "", entry.name) not in videos:
                yield entry.path  # as it was not extracted from a video beside it

    return walk(str(folder))


def _crosses(target: str, fence: Collection[str]) -> bool:
    return any(_is_within(target, x) or _is_within(x, target) for x in fence)


def by_stem(folder: Path, kind: Kind) -> dict[str, str]:
    """Media files by name without extension, or by the `[id]` that yt-dlp adds to a title."""
    found: dict[str, str] = {}
    for path in filter(os.path.exists, media_files(folder, kind)):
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
    """Sorted, by value if all are numbers. Two spellings of one name are refused."""
    seen: dict[str, str] = {}
    for name in sorted(names):
        look = unicodedata.normalize("NFKC", name).casefold().removesuffix(".")
        if (other := seen.setdefault(re.sub(r"(?<=\w)[ _-](?=\w)", " ", look), name)) != name:
            raise VtlError(f"{where}: are '{other}' and '{name}' one class? Spell them alike.")
    return sorted(seen.values(), key=int) if all(map(str.isdecimal, names)) else sorted(names)
