"""TRECVID MED11: NIST's CSV files, and videos named `HVC<ClipID>`."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from vtl.data_prep.items import Item, Listing, Source
from vtl.data_prep.layouts import scan
from vtl.data_prep.layouts.tables import read_table
from vtl.errors import VtlError
from vtl.formats.records import storable_id


def _clip(id: str) -> str:
    """Six digits, even after a spreadsheet has dropped the leading zeros."""
    id = id.upper().removeprefix("HVC")
    return id.zfill(6) if id.isdecimal() else id


def _positives(files: list[Path]) -> Iterator[tuple[Path, int, str, str]]:
    """File, line, clip and event of each positive judgement or trial."""
    trials = {
        row["TrialID"]: row
        for file in _ending(files, "trialindex")
        for _, row in read_table(file, "TrialID", "ClipID", "EventID")
    }
    references = _ending(files, "ref")
    for file in references:
        for line, row in read_table(file, "TrialID", "Targ"):
            if row["Targ"].lower() not in ("y", "n"):
                raise VtlError(f"{file}:{line}: Targ is '{row['Targ']}', not y or n")
            if row["Targ"].lower() == "y":
                if (trial := trials.get(row["TrialID"])) is None:
                    raise VtlError(f"{file}:{line}: no _TrialIndex.csv has {row['TrialID']}")
                yield file, line, trial["ClipID"], trial["EventID"]
    for file in _ending(files, "judgementmd"):
        if not (_is_test(file) and any(map(_is_test, references))):
            for line, row in read_table(file, "ClipID", "EventID", "INSTANCE_TYPE"):
                if row["INSTANCE_TYPE"].lower() == "positive" and row["EventID"].upper() != "NULL":
                    yield file, line, row["ClipID"], row["EventID"]


def _ending(files: list[Path], suffix: str) -> list[Path]:
    return [file for file in files if file.name.lower().endswith(f"_{suffix}.csv")]


def _is_test(file: Path) -> bool:
    return file.name.upper().startswith("MED11TEST")


def read(source: Source) -> Listing:
    """List MED11's videos that show an event."""
    folder = source.annotations or source.path
    files = sorted(x for x in folder.rglob("*.[cC][sS][vV]") if not scan.is_hidden(x.name))
    events = {
        row["EventID"].upper(): row["EventName"]
        for file in _ending(files, "eventdb")
        for _, row in read_table(file, "EventID", "EventName")
    }
    if not events:
        raise VtlError(
            f"{folder}: no *_EventDB.csv there; --annotations names the folder that has it"
        )
    index = {event: position for position, event in enumerate(sorted(events))}
    labels = defaultdict(set)
    for file, line, clip, event in _positives(files):
        if event.upper() not in index:
            raise VtlError(f"{file}:{line}: no _EventDB.csv has the event '{event}'")
        labels["test" if _is_test(file) else "train", _clip(clip)].add(index[event.upper()])
    videos = {_clip(stem): path for stem, path in scan.by_stem(source.path, "videos").items()}
    items = [
        Item(storable_id(f"HVC{clip}"), videos.get(clip), tuple(sorted(found)), split)
        for (split, clip), found in sorted(labels.items())
    ]
    return Listing([events[event] for event in index], items)
