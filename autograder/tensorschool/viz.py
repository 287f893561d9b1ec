"""The pictures that lessons draw for one topic each. docs/api.md describes them."""

from tensorschool.display.broadcasting import show_broadcast, show_reduction, show_shapes
from tensorschool.display.graph import show_graph
from tensorschool.display.indexing import show_gather, show_scatter
from tensorschool.display.numbers import show_bits, show_histograms
from tensorschool.display.precision import show_convergence, show_gradients, show_maps
from tensorschool.display.training import ProgressBar, show_confusion, show_curves

__all__ = [
    "ProgressBar",
    "show_bits",
    "show_broadcast",
    "show_confusion",
    "show_convergence",
    "show_curves",
    "show_gather",
    "show_gradients",
    "show_graph",
    "show_histograms",
    "show_maps",
    "show_reduction",
    "show_scatter",
    "show_shapes",
]
