"""Thumbnails of some videos' keyframes, from the databases that a model was made with."""

from collections import defaultdict
from collections.abc import Set
from pathlib import Path

from vtl.formats.database import Database
from vtl.formats.records import Key
from vtl.report import figures
from vtl.training.results import current_fingerprint
from vtl.workspace import DatasetFolder

_SHOWN = 4


def thumbnails(folder: Path, split: str, fingerprint: str, ids: Set[str]) -> dict[str, list[str]]:
    """Data URIs by video. Empty once the database is gone, or no longer has this fingerprint."""
    path = DatasetFolder(folder).database(split)
    if not (ids and path.exists()) or current_fingerprint(folder, split) != fingerprint:
        return {}
    database, found = Database(path), defaultdict[str, dict[int, Key]](dict)
    for key in map(Key.parse, database):
        if key.id in ids:
            found[key.id][key.milliseconds] = key  # a frame has a record for each label
    pictures = {}
    for id, keys in found.items():
        times = sorted(keys)
        count = min(_SHOWN, len(times))
        shown = [keys[times[(2 * x + 1) * len(times) // (2 * count)]] for x in range(count)]
        pictures[id] = [figures.thumbnail(database.picture(key.encode())) for key in shown]
    return pictures
