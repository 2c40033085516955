"""Tables for the terminal, the log and spreadsheets."""

from collections.abc import Mapping

from tabulate import tabulate


def class_table(columns: Mapping[str, Mapping[str, float]], digits: int = 3) -> str:
    """A row per class, from each column's values by class name."""
    names = dict.fromkeys(name for values in columns.values() for name in values)
    rows = [
        [name, *(f"{c[name]:.{digits}f}" if name in c else "-" for c in columns.values())]
        for name in names
    ]
    align = ["left", *["right"] * len(columns)] if rows else None
    return tabulate(rows, ["class", *columns], disable_numparse=True, colalign=align)


def score_table(columns: Mapping[str, Mapping[str, float]]) -> str:
    """From each column's `AP50` and `AP50-<class>`."""

    def row_name(key: str) -> str:
        return "(mean)" if key == "AP50" else key.removeprefix("AP50-")

    return class_table(
        {
            title: {row_name(key): value for key, value in scores.items() if key.startswith("AP50")}
            for title, scores in columns.items()
        },
        digits=1,
    )


def spreadsheet_text(text: str) -> str:
    """A cell that a spreadsheet will not take for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
