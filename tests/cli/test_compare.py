"""`distneuro compare`, from the command to its files."""

import csv
import statistics
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from PIL import Image

from distneuro.tracking.comparison import figure

pytestmark = pytest.mark.usefixtures("toy_cli")
SWEEP = ("toy", "-m", "workers=0", "stop.rounds=4")


def table(folder):
    with Path(folder, "comparison.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(figure, "draw", lambda _, path: path.touch())


@pytest.mark.parametrize("maximise", [False, True])
def test_the_latest_sweep_is_ranked_and_the_report_kept_with_it(maximise, cli, logged, store, result_of):
    cli(*SWEEP, "seed=0,1", "out=earlier")
    cli(*SWEEP, "method=few,many", "seed=range(6)", f"maximise={maximise}", "out=sweep")
    ended = cli("compare")
    assert ended.status == 0
    rows = table("sweep/comparison")
    assert [(row["settings"], row["runs"], row["verdict"]) for row in rows] == [
        ("many", "6", "best"),
        ("few", "6", "worse"),
    ]
    for row in rows:
        objectives = [result_of(job)["objective"] for job in Path("sweep").glob(f"*_{row['settings']}_*")]
        assert float(row["median"]) == pytest.approx(statistics.median(objectives))
        assert float(row["best"]) == (max if maximise else min)(objectives)
    assert [line.split()[:2] for line in ended.out.splitlines()[4:6]] == [["1", "many"], ["2", "few"]]
    with Image.open("sweep/comparison/comparison.png") as picture:
        assert picture.width > 1000
    parent = next(run for run in logged() if run.data.tags["distneuro.kind"] == "sweep")
    kept = {each.path for each in store.client.list_artifacts(parent.info.run_id, "comparison")}
    assert kept == {f"comparison/comparison.{kind}" for kind in ("csv", "md", "png")}
    assert parent.info.status == "FINISHED"

    assert cli("compare", "sweep", "out=from_folder").status == 0
    assert table("from_folder") == rows


@pytest.mark.usefixtures("undrawn")
def test_inputs_are_never_mixed_and_a_repeated_seed_counts_once(cli, here):
    for scale in ("1", "2", "2"):
        Path("same name").write_text(scale)
        cli("toy", "same name", "workers=0")
    cli("toy", "same name", "workers=0", "method.draws=9")
    ended = cli("compare", f"experiment={here.name}", "out=all")
    rows = table("all")
    assert sorted((row["settings"], row["runs"]) for row in rows) == [
        ("few", "1"),
        ("few draws=2", "1"),
        ("few draws=9", "1"),
    ]
    assert len({row["input_hash"] for row in rows}) == 2
    assert "within noise" in ended.out
    assert "Left out: 1 that a later run repeats" in ended.out

    cli("compare", f"experiment={here.name}", "filter=params.`method.draws` = '9'", "out=some")
    assert len(table("some")) == 1
    assert cli("compare", "outputs", "out=folders").status == 0
    assert table("folders") == rows
    assert "cannot read filter" in cli("compare", "filter=what?").err
    assert f"Did you mean {here.name!r}" in cli("compare", f"experiment={here.name}x").err


def test_users_text_stays_text(cli):
    name, text = "=SUM(A1) <b>$x$ $\\nope{$", "a|b *c* [d](e) <img src=x> `f` &amp; \x1b[2J"
    Path(name).write_text("1")
    cli("toy", name, f"column={text}", "tracking.enabled=false", "out=runs/a")
    cli("toy", name, "tracking.enabled=false", "out=runs/b")
    ended = cli("compare", "runs", "out=report")
    assert (ended.status, "\x1b" in ended.out) == (0, False)
    assert {row["input"] for row in table("report")} == {f"'{name}"}
    tokens = MarkdownIt("commonmark").enable("table").parse(Path("report/comparison.md").read_text())
    inline = [child for token in tokens for child in token.children or []]
    assert {child.type for child in inline} == {"text", "image"}
    assert f"few column={text}".replace("\x1b", " ") in [child.content for child in inline]
