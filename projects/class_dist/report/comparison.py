"""A comparison of runs, for the terminal, Markdown, a spreadsheet, LaTeX or a browser."""

import csv
import io
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from tabulate import tabulate

from class_dist.data.dataset import printable
from class_dist.errors import UserError
from class_dist.files import write_text
from class_dist.report.tables import spreadsheet_text

Result = dict[str, Any]
Table = list[list[str]]  # The first row is the header.
_TRACKING = ("MOTA", "HOTA", "IDF1", "nMAE")


def _classes(result: Result) -> list[str]:
    return list(dict.fromkeys(k for row in result["rows"] for k in row if k.startswith("AP50-")))


def _shown(value: Any, pattern: str) -> str:
    return "" if value is None else pattern.format(value)


def score_cells(result: Result) -> Table:
    columns: list[tuple[str, Callable[[Result], str]]] = [
        ("run", lambda r: r["name"] + _shown(r["mark"] or None, " ({})")),
        ("seeds", lambda r: str(len(r["runs"]))),
        ("mAP50", lambda r: f"{r['AP50']:.1f}" + _shown(r["spread"], " ± {:.1f}")),
        *((key.removeprefix("AP50-"), _score(key)) for key in _classes(result)),
        *((key, _score(key)) for key in _TRACKING),
        ("difference", lambda r: _shown(r["difference"], "{:+.1f}")),
        ("95% interval", lambda r: _shown(r["interval"], "{0[0]:+.1f} to {0[1]:+.1f}")),
        ("recovered", lambda r: _shown(r["recovered"], "{:.0f}%")),
        ("minutes", lambda r: _shown(r["seconds"] and r["seconds"] / 60, "{:.1f}")),
        ("checkpoint", lambda r: f"{r['chosen_by']} ({_listed(r['iterations'])})"),
    ]
    filled = [[title, *map(cell, result["rows"])] for title, cell in columns]
    return [list(row) for row in zip(*(c for c in filled if any(c[1:])), strict=True)]


def _score(key: str) -> Callable[[Result], str]:
    return lambda row: _shown(row.get(key), "{:.1f}")


def _listed(numbers: Sequence[int]) -> str:
    return ", ".join(map(str, dict.fromkeys(numbers)))


def rule_cells(result: Result) -> Table:
    rules = list(dict.fromkeys(rule for row in result["rows"] for rule in row["by_rule"]))
    rows = [
        [row["name"], *(_shown(row["by_rule"].get(rule), "{:.1f}") for rule in rules)]
        for row in result["rows"]
        if row["by_rule"]
    ]
    return [["mAP50 by checkpoint rule", *rules], *rows]


def setting_cells(result: Result) -> Table:
    """For each row, where its settings depart from the baseline's."""
    table, base = [["run", f"settings that differ from {result['baseline']}"]], result["baseline"]
    for name in (row["name"] for row in result["rows"] if row["name"] != base):
        own = {k: v[name] for k, v in result["settings"].items() if name in v and base in v}
        changes = [f"{k} {v}" for k, v in own.items() if v != result["settings"][k][base]]
        table.append([name, "; ".join(changes) or "none"])
    return table


def notes(result: Result) -> list[str]:
    rows, base = result["rows"], result["baseline"]
    texts = {
        "spread": "± is the standard deviation over seeds.",
        "difference": f"Differences are from {base}.",
        "interval": "Intervals resample the test images, paired; they leave out the seed's luck.",
        "recovered": f"Recovered is the share of the distance to {result['upper_bound']}.",
    }
    explained = " ".join(text for key, text in texts.items() if any(r[key] for r in rows))
    return [*filter(None, [explained]), *(f"Warning: {text}" for text in result["warnings"])]


def _table(table: Table, style: str, escape: Callable[[str], str] = str, **options: Any) -> str:
    header, *rows = ([escape(printable(cell)) for cell in row] for row in table)
    return tabulate(rows, header, style, disable_numparse=True, **options)


def _numbers_right(table: Table) -> dict[str, Any]:
    return {"colalign": ["left", *["right"] * (len(table[0]) - 2), "left"]}


def _as_text(result: Result, style: str, escape: Callable[[str], str], **settings: Any) -> str:
    scores = score_cells(result)
    tables = [
        (scores, _numbers_right(scores)),
        (rule_cells(result), {}),
        (setting_cells(result), settings),
    ]
    parts = [_table(cells, style, escape, **options) for cells, options in tables if cells[1:]]
    return "\n\n".join([*parts, *map(escape, notes(result))])


def as_terminal(result: Result) -> str:
    return _as_text(result, "simple", printable, maxcolwidths=[None, 80])


def _markdown_text(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


def as_markdown(result: Result) -> str:
    return _as_text(result, "pipe", _markdown_text)


def as_latex(result: Result) -> str:
    scores = score_cells(result)
    table = _table(scores, "latex_booktabs", **_numbers_right(scores)).replace("±", r"$\pm$")
    # After \\ or a rule, LaTeX would take a leading [ or * for an option.
    table = re.sub(r"^ *(?=[\[*])", " {}", table, flags=re.MULTILINE)
    return "\n".join([table, *(f"% {printable(text)}" for text in notes(result))])


def as_csv(result: Result) -> str:
    keys = ["name", "seeds", "AP50", "spread", *_classes(result), "difference", "low", "high"]
    keys += ["recovered", "seconds", "chosen_by", "iterations", "mark", "warnings"]
    keys += [key for key in _TRACKING if any(key in row for row in result["rows"])]
    keys += rule_cells(result)[0][1:]
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerow(keys)
    for row in result["rows"]:
        cells = (
            row
            | row["by_rule"]
            | dict(zip(("low", "high"), row["interval"] or (None, None), strict=True))
        )
        cells |= {"seeds": len(row["runs"]), "iterations": _listed(row["iterations"])}
        cells["warnings"] = " ".join(text for text in result["warnings"] if row["name"] in text)
        values = (cells.get(key) for key in keys)
        writer.writerow(spreadsheet_text(v) if isinstance(v, str) else v for v in values)
    return text.getvalue().rstrip("\n")


def as_html(result: Result) -> str:
    from class_dist.report import pages, plots

    return pages.render(
        "comparison.html",
        scores=score_cells(result),
        settings=setting_cells(result),
        rules=rule_cells(result),
        notes=notes(result),
        plot=pages.embedded(plots.differences(result["rows"], result["baseline"])),
        times=pages.embedded(plots.against_time(result["rows"])),
    )


FORMATS = {".md": as_markdown, ".csv": as_csv, ".tex": as_latex, ".html": as_html}


def check_output(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise UserError(f"{path}: a comparison is written as {', '.join(FORMATS)}.")


def write_comparison(path: Path, result: Result) -> None:
    write_text(path, FORMATS[path.suffix.lower()](result) + "\n")
