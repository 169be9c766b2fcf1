"""A picture of a dataset's first records with their labels, to check them by eye."""

import warnings
from itertools import islice
from pathlib import Path

from matplotlib.figure import Figure

from vtl.files import replacing
from vtl.formats.database import Database
from vtl.formats.manifest import Manifest
from vtl.workspace import DatasetFolder

_COLUMNS, _ROWS_PER_SPLIT = 8, 3
_SIDE, _CAPTION = 1.3, 0.25


def write_contact_sheet(folder: DatasetFolder, manifest: Manifest, output: Path) -> None:
    """Draw the first records of each split, as a PNG."""
    rows = _ROWS_PER_SPLIT * len(manifest.splits)
    figure = Figure((_COLUMNS * _SIDE, rows * (_SIDE + _CAPTION)))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, _COLUMNS), ylim=(rows, 0))
    axes.set_axis_off()
    caption = _CAPTION / (_SIDE + _CAPTION)
    for block, split in enumerate(manifest.splits):
        records = islice(Database(folder.database(split)).pictures(), _COLUMNS * _ROWS_PER_SPLIT)
        for index, (_, picture, label) in enumerate(records):
            left, top = index % _COLUMNS, block * _ROWS_PER_SPLIT + index // _COLUMNS
            extent = (left + 0.02, left + 0.98, top + 0.98, top + caption)
            axes.imshow(picture[::-1].transpose(1, 2, 0), extent=extent, aspect="auto")
            text = f"{split}: {manifest.units[label]}"[:25]
            axes.text(left + 0.02, top + caption - 0.03, text, fontsize=7, parse_math=False)
    with replacing(output) as scratch, warnings.catch_warnings(action="ignore"):
        figure.savefig(scratch, format="png", dpi=110)
