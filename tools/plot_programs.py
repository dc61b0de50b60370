"""Draws docs/programs.png from the table of public programs in docs/performance.md."""

import re
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

DOCS = Path(__file__).parents[1] / "docs"
# A row opens with a link to the program, and ends in four ratios: steady and whole, at each of two sizes.
ROW = re.compile(r"^\| \[([^]]+)\].*" + r"\| ([\d.]+)x " * 4 + r"\|$", re.MULTILINE)
SIZES = ("at its author's size", "at a larger size")
TICKS = (1, 2, 3, 5, 10, 20, 50)


def main() -> None:
    table = ROW.findall((DOCS / "performance.md").read_text())
    rows = sorted(table, key=lambda row: float(row[1]) * float(row[3]))
    names = [row[0] for row in rows]
    figure = Figure(figsize=(10, 7.5), layout="constrained")
    panels = figure.subplots(1, 2, sharex=True, sharey=True)
    for panel, title, column in zip(panels, ("The main loop", "The whole process"), (1, 2), strict=True):
        for size, marker, offset in zip(SIZES, "oD", (0, 2), strict=True):
            panel.semilogx([float(row[column + offset]) for row in rows], names, marker, label=size)
        panel.axvline(1, color="0.3", linewidth=1)
        panel.xaxis.set_minor_locator(NullLocator())
        panel.set_xticks(TICKS, [f"{tick}x" for tick in TICKS])
        panel.set(title=title, xlabel="speed-up over NumPy")
        panel.grid(color="0.9")
    panels[1].legend(loc="lower right")
    figure.savefig(DOCS / "programs.png", dpi=90)


if __name__ == "__main__":
    main()
