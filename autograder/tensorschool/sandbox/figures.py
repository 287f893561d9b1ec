"""A matplotlib backend that, like a notebook's, shows figures as PNG and then closes them."""

from io import BytesIO

from IPython.core.getipython import get_ipython
from IPython.display import display_png
from matplotlib._pylab_helpers import Gcf
from matplotlib.backends.backend_agg import FigureCanvasAgg

from tensorschool.sandbox.protocol import MOST_FIGURES

FigureCanvas = FigureCanvasAgg
_LONGEST_SIDE = 1400  # pixels


def show(*, block: bool | None = None) -> None:
    """Draws only in a cell whose output is kept, since drawing is slow."""
    managers = Gcf.get_all_fig_managers() if getattr(get_ipython(), "capturing", False) else []
    try:
        for figure in (manager.canvas.figure for manager in managers[:MOST_FIGURES]):
            file, dpi = BytesIO(), min(100, _LONGEST_SIDE / max(figure.get_size_inches()))
            figure.savefig(file, format="png", dpi=dpi, bbox_inches="tight")
            display_png(file.getvalue(), raw=True)
    finally:
        Gcf.destroy_all()
