"""Draws the speed ratios in the tables of docs/performance.md: python tools/benchmarks/chart.py"""

import re
from pathlib import Path

from matplotlib.figure import Figure

DOCS = Path(__file__).resolve().parents[2] / "docs"
_ROW = re.compile(
    r"^\| ([^|]+) \|[^|]+/s \|[^|]+/s \| ([\d.]+)x \| ≥ ([\d.]+)x(, missed)?", re.MULTILINE
)

rows = _ROW.findall((DOCS / "performance.md").read_text())
cases, ratios, targets, misses = zip(*rows, strict=True)
measured, wanted = list(map(float, ratios)), list(map(float, targets))
figure = Figure((8, 0.28 * len(cases) + 0.8), layout="constrained")
axes = figure.subplots()
colours = ["tab:orange" if missed else "tab:blue" for missed in misses]
axes.barh(cases, measured, color=colours)
for row, (ratio, target) in enumerate(zip(measured, wanted, strict=True)):
    axes.text(1.08 * max(ratio, target), row, f"{ratio:.2f}x", va="center", fontsize=8)
axes.scatter(wanted, cases, marker="|", s=120, color="black", label="target", zorder=3)
axes.set(xscale="log", xlim=(0.1, 3 * max(measured)), xlabel="speed over the baseline's")
axes.margins(y=0.01)
axes.invert_yaxis()
axes.legend(loc="upper right")
figure.savefig(DOCS / "performance.png", dpi=90)
