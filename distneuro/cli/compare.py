"""`distneuro compare`: rank runs, and keep the report with them."""

from collections.abc import Sequence
from pathlib import Path

from distneuro.cli.arguments import split
from distneuro.cli.keys import build, keys_of
from distneuro.cli.solve import shown
from distneuro.cli.values import single_values
from distneuro.errors import InputError, SettingError
from distneuro.tracking import stored
from distneuro.tracking.comparison import report, sources
from distneuro.tracking.comparison.ranking import rankings
from distneuro.tracking.settings import Comparing, locate


def main(words: Sequence[str]) -> int:
    arguments = split(words)
    keys = build(Comparing, single_values(arguments.overrides, keys_of(Comparing)))
    if arguments.files and (keys.experiment or keys.filter):
        raise SettingError("Compare either folders, or what experiment= and filter= find in MLflow, but not both.")
    if arguments.files:
        found = sources.from_folders([Path(name).expanduser().absolute() for name in arguments.files])
    elif isinstance(store := locate(keys.tracking.uri), Path) and not store.exists():
        raise InputError(f"There is no MLflow store at {store}. Give tracking.uri=, or the runs' folders.")
    else:
        found = sources.from_mlflow(store, keys.experiment, keys.filter)
    if not found.trials:
        raise InputError(f"There is no finished run to compare in {found.title}.")
    parent = found.sweep
    tables = rankings(found.trials, keys.target, keys.against)
    print(report.as_plain_text(found, tables), flush=True)

    if keys.out:
        folder = Path(keys.out).expanduser().absolute()
    else:
        at_hand = parent and (parent.folder / stored.SWEEP).exists()
        folder = parent.folder / "comparison" if parent and at_hand else stored.new_folder("comparison")
    files = report.write(found, tables, folder)
    print(f"\nreport: {shown(folder)}")
    if parent and parent.logged:
        sources.keep_with(parent, locate(keys.tracking.uri or parent.uri), folder, files)
    return 0
