"""The data set that the course trains on."""

import torch


def digits() -> tuple[torch.Tensor, torch.Tensor]:
    """1,797 handwritten digits: float32 images (N, 1, 8, 8) from 0 to 1, and int64 labels (N,).

    From E. Alpaydin and C. Kaynak, Optical Recognition of Handwritten Digits, UCI Machine
    Learning Repository, as shipped with scikit-learn.
    """
    from sklearn.datasets import load_digits  # a second to import, which most lessons can spare

    pixels, labels = load_digits(return_X_y=True)
    images = torch.tensor(pixels / 16, dtype=torch.float32).reshape(-1, 1, 8, 8)
    return images, torch.tensor(labels, dtype=torch.int64)
