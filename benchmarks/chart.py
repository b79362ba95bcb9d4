"""The four peer measures as an SVG."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from .databases import DATABASES
from .report import figure
from .sections.peers import MEASURES, Figures
from .servers import SERVERS

# Mid-tones on no background, so that one file serves light and dark pages.
INK, OURS, OTHERS = "#737d89", "#2f81f7", "#9aa4b0"
STYLE = {"font.size": 10, "text.color": INK, "svg.fonttype": "none", "svg.hashsalt": "bench"}


def draw(medians: dict[str, Figures], streams: int, path: Path) -> None:
    matplotlib.rcParams.update(STYLE)
    canvas = Figure(
        figsize=(10, 2.2 + 0.56 * len(medians)),
        layout=ConstrainedLayoutEngine(h_pad=0.1, w_pad=0.1),
    )
    canvas.suptitle(f"One process holding {streams:,} streams", size=13, weight="bold")
    panels = canvas.subplots(2, 2, sharey=True)
    labels = [SERVERS[name][0] for name in medians]
    colours = [OURS if name in (*DATABASES, "grouped") else OTHERS for name in medians]
    for axes, (key, measure) in zip(panels.flat, MEASURES.items(), strict=True):
        values = [figures[key] for figures in medians.values()]
        bars = axes.barh(labels, values, height=0.66, color=colours)
        axes.bar_label(bars, [figure(value) for value in values], padding=4)
        better = "higher" if measure.more_is_better else "lower"
        axes.set_title(measure.title, loc="left", size=11, weight="bold", pad=20)
        axes.annotate(f"{measure.unit}; {better} is better", (0, 1.025), xycoords="axes fraction")
        axes.set(xlim=(0, 1.18 * max(values)), ylim=(len(values) - 0.5, -0.5), xticks=[])
        axes.tick_params(length=0, pad=8, labelcolor=INK)
        axes.spines[:].set_visible(False)
        for label, colour in zip(axes.get_yticklabels(), colours, strict=False):
            if colour == OURS:
                label.set(color=OURS, weight="bold")
    path.parent.mkdir(parents=True, exist_ok=True)
    canvas.savefig(path, transparent=True, metadata={"Date": None, "Creator": None})
