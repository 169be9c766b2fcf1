"""The report on a whole workspace, beside the paper's tables and claims."""

from collections.abc import Sequence
from pathlib import Path

from vtl import workspace
from vtl.errors import VtlError
from vtl.formats.run import find_run
from vtl.paper import claims, diff
from vtl.report.page import write_report
from vtl.training.results import collect
from vtl.workspace import ModelFolder
from vtl.zoo.experiment import try_parse


def _is_fitted_without_test(folder: ModelFolder) -> bool:
    run = find_run(folder) if folder.fit.exists() and folder.weights.exists() else None
    return run is not None and not run.test_data


def write_workspace_report(output: Path, names: Sequence[str], frames: bool) -> None:
    """Write the page for the named runs, or for all. Only experiments bring in the paper."""
    results = collect()
    untested = {x.path.name: x for x in workspace.models() if _is_fitted_without_test(x)}
    if unknown := [name for name in names if name not in results and name not in untested]:
        for folder, cause in diff.dead_rows(unknown[:1]):
            raise VtlError(f"{folder}: the net is dead, so there is nothing to report: {cause}")
        raise VtlError(f"models/{unknown[0]} has no evaluated run. Train or fit it first")
    if names:
        results = {name: results[name] for name in names if name in results}
        untested = {name: untested[name] for name in names if name in untested}
    tables = diff.tables(results)
    is_all_own = bool(results or untested) and not any(map(try_parse, results))
    if names:
        ran = {title: [x for x in rows if x.ours is not None] for title, rows in tables.items()}
        tables = {title: rows for title, rows in ran.items() if rows}
    if is_all_own:  # one model's section says all that its row would
        rows = [diff.headline_row(result) for result in results.values()]
        tables = {"Models": rows} if len(rows) > 1 else {}
    verdicts = [] if len(names) == 1 or is_all_own else claims.verdicts(results)
    shown, dead = list(results.values()), diff.dead_rows(names)
    write_report(output, shown, tables, verdicts, frames, dead, list(untested.values()))
