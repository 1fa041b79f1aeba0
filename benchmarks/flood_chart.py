"""The README's chart: python -m benchmarks.flood_chart docs/flood.svg 'LABEL=MS,IOPS'..."""

import sys

import matplotlib
from matplotlib.figure import Figure


def main(path, *results):
    pairs = (result.split("=") for result in results)
    rows = [(label, *map(float, numbers.split(","))) for label, numbers in pairs]
    figure = Figure(figsize=(8, 1.7), layout="constrained")
    titles = "Another reader's median wait (ms)", "The disk's work (IOPS)"
    for column, (axes, title) in enumerate(zip(figure.subplots(1, 2, sharey=True), titles), 1):
        colours = ["#d55e00"] + ["#0072b2"] * (len(rows) - 1)
        bars = axes.barh([row[0] for row in rows], [row[column] for row in rows], color=colours)
        axes.bar_label(bars, padding=3)
        axes.set(title=title, xticks=[], ylim=(len(rows) - 0.5, -0.5), xmargin=0.15)
        axes.spines[:].set_visible(False)
        axes.tick_params(length=0)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    main(*sys.argv[1:])
