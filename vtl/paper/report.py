"""The report on a whole workspace, beside the paper's tables and claims."""

from collections.abc import Sequence
from pathlib import Path

from vtl.errors import VtlError
from vtl.paper import claims, diff
from vtl.report.page import write_report
from vtl.training.results import collect


def write_workspace_report(output: Path, names: Sequence[str], frames: bool) -> None:
    """Write the page for the named runs, or for all of them."""
    results = collect()
    if unknown := [name for name in names if name not in results]:
        for folder, cause in diff.dead_rows(unknown[:1]):
            raise VtlError(f"{folder}: the net is dead, so there is nothing to report: {cause}")
        raise VtlError(f"models/{unknown[0]} has no evaluated run. Train or fit it first")
    results = {name: results[name] for name in names} or results
    tables = diff.tables(results)
    if names:
        ran = {title: [x for x in rows if x.ours is not None] for title, rows in tables.items()}
        tables = {title: rows for title, rows in ran.items() if rows}
    verdicts = [] if len(names) == 1 else claims.verdicts(results)
    write_report(output, list(results.values()), tables, verdicts, frames, diff.dead_rows(names))
