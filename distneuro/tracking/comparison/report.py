"""Rankings as text for the terminal, as Markdown and as CSV. Users' text stays text in each."""

import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from distneuro.errors import InputError
from distneuro.tables.write import write_table
from distneuro.tracking.comparison import figure
from distneuro.tracking.comparison.ranking import Group, Ranking
from distneuro.tracking.comparison.sources import Found
from distneuro.tracking.comparison.statistics import median_interval
from distneuro.tracking.record import Record, printable


def as_plain_text(found: Found, rankings: Sequence[Ranking]) -> str:
    lines = [found.title, *_left_out(found)]
    for ranking in rankings:
        rows = _rows(ranking)
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        lines += ["", _heading(ranking), *table, *ranking.notes]
    return "\n".join(map(printable, lines))


def write(found: Found, rankings: Sequence[Ranking], folder: Path) -> list[str]:
    """Write the report's files, and return their names."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to the folder {folder}: {error.strerror}. Choose one with out=.") from error
    pictures = [f"comparison{f'-{number}' * (number > 1)}.png" for number in range(1, len(rankings) + 1)]
    records = [_record(ranking, rank, group) for ranking in rankings for rank, group in enumerate(ranking.groups, 1)]
    write_table(folder / "comparison.csv", {name: [record[name] for record in records] for name in records[0]})
    (folder / "comparison.md").write_text(_markdown(found, rankings, pictures), "utf-8")
    for ranking, name in zip(rankings, pictures, strict=True):
        figure.draw(ranking, folder / name)
    return ["comparison.csv", "comparison.md", *pictures]


def _record(ranking: Ranking, rank: int, group: Group) -> Record:
    low, high, confidence = median_interval(group.objectives)
    expected = {f"expected_{cost}": group.expected(cost) for cost in group.to_target}
    return {
        "task": ranking.problem.task,
        "input": ranking.input_name,
        "input_hash": ranking.problem.input_hash,
        "rank": rank,
        "settings": group.label,
        "runs": len(group.trials),
        "median": group.median,
        "median_low": low,
        "median_high": high,
        "confidence": confidence,
        "best": float(ranking.sign * np.min(ranking.sign * group.objectives)),
        "target": ranking.target,
        "success_rate": group.successes / len(group.trials),
        **{name: value if math.isfinite(value) else None for name, value in expected.items()},
        "median_seconds": float(np.median(group.spent("seconds"))),
        "verdict": group.verdict,
        "p_value": group.p_value,
    }


def _rows(ranking: Ranking) -> list[list[str]]:
    rows = [["rank", "settings", "runs", "median", "interval", "success", f"{ranking.cost} to target", "verdict"]]
    for rank, group in enumerate(ranking.groups, 1):
        low, high, confidence = median_interval(group.objectives)
        runs, expected = len(group.trials), group.expected(ranking.cost)
        rows.append(
            [
                str(rank),
                group.label,
                str(runs),
                _number(group.median),
                f"{_number(low)} to {_number(high)} ({math.floor(100 * confidence)}%)" if runs > 1 else "",
                f"{group.successes / runs:.0%}",
                f"{expected:.3g}" if math.isfinite(expected) else "never",
                group.verdict + ("" if group.p_value is None else f" (p = {group.p_value:.2g})"),
            ]
        )
    return rows


def _markdown(found: Found, rankings: Sequence[Ranking], pictures: Sequence[str]) -> str:
    blocks = [f"# {_escaped(found.title)}", *_left_out(found)]
    for ranking, picture in zip(rankings, pictures, strict=True):
        header, *rows = [[_escaped(cell) for cell in row] for row in _rows(ranking)]
        table = "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
        blocks += [f"## {_escaped(_heading(ranking))}", table, *ranking.notes, f"![Progress]({picture})"]
    return "\n\n".join(blocks) + "\n"


def _heading(ranking: Ranking) -> str:
    problem = ranking.problem
    better = "higher" if problem.maximise else "lower"
    return (
        f"{ranking.input_name} ({problem.task}, input {problem.input_hash[:8]}): {problem.objective_name}, "
        f"{better} is better; target {_number(ranking.target)}, {ranking.target_origin}"
    )


def _left_out(found: Found) -> list[str]:
    return [f"Left out: {found.unfinished} that failed or did not finish."] if found.unfinished > 0 else []


def _number(value: float) -> str:
    return f"{value:.15g}" if (2 * value).is_integer() else f"{value:.7g}"


def _escaped(text: str) -> str:
    """No markup, HTML, formula or automatic link."""
    return re.sub(r"[\\`*_\[\]<>|#&~$!@]|:(?=//)|(?<=www)\.", r"\\\g<0>", printable(text))
