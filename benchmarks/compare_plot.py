"""Quality against speed, from the figures that compare.py saves.

python benchmarks/compare_plot.py FIGURES.json OUT.png
"""

import json
import sys
from pathlib import Path
from typing import Any

_OURS = "#d1495b"
_PEERS = ("#30638e", "#00798c", "#5b8e7d", "#8d6a9f", "#c98b1c", "#7a5c45", "#6c757d", "#222222")
_MARKERS = "osD^vPXh"


def draw(report: dict[str, Any], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter

    figure = Figure((8.6, 4.2), dpi=150, layout="constrained")
    axes = figure.subplots()
    styles = zip(_PEERS, _MARKERS, strict=True)
    for name, result in sorted(report["results"].items(), key=lambda item: -item[1]["rate"]):
        color, marker = (_OURS, "*") if name == "ours" else next(styles)
        place = result["rate"], result["quality"]
        axes.errorbar(*place, result["error"], color=color, alpha=0.35, linewidth=1)
        # The peers run one model and crowd together, so a legend names them.
        label = f"{result['label']}: {result['rate']:,.0f}/s"
        axes.plot(*place, marker, color=color, markersize=17 if name == "ours" else 7, label=label)
        if name == "ours":
            axes.annotate(result["label"], place, (-13, 0), textcoords="offset points", ha="right", va="center",
                          color=color, weight="bold")  # fmt: skip
    axes.set_xscale("log")
    axes.margins(0.1)
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    axes.xaxis.set_major_formatter("{x:,g}")
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_xlabel(f"Recipes per second on {report['cores']} CPU cores (log scale)")
    axes.set_ylabel("nDCG@10, with its standard error")
    axes.set_title(f"Finding a recipe by its removed title, among {report['judged']:,}", loc="left")
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.2)
    legend = figure.legend(loc="outside right center", frameon=False, fontsize=9, labelspacing=1)
    legend.set_title("Other libraries run all-MiniLM-L6-v2", {"size": 9, "style": "italic"})
    legend.set_alignment("left")
    figure.savefig(path)


if __name__ == "__main__":
    draw(json.loads(Path(sys.argv[1]).read_bytes()), Path(sys.argv[2]))
