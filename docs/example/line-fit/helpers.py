"""Given to students as it is."""

import numpy as np
import torch


def load_points():
    """Returns the inputs x, of shape (40, 1), and the targets y, of shape (40,)."""
    table = torch.tensor(np.loadtxt("data/points.csv", delimiter=","), dtype=torch.float32)
    return table[:, :1], table[:, 1]
