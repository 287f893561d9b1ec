"""A linear model. Write your answers here, save the file, and run the checks in the notebook."""


def predict(x, w, b):
    """Returns the predictions, of shape (N,), for x of shape (N, D), w of shape (D,) and b."""
    ### BEGIN SOLUTION
    return x @ w + b
    ### END SOLUTION


def loss_and_gradient(x, y, w, b):
    """Returns a dict with the mean squared error, and its gradients for w and for b."""
    ### BEGIN SOLUTION
    errors = predict(x, w, b) - y
    loss = errors.square().mean()
    grad_w = 2 * x.T @ errors / len(y)
    grad_b = 2 * errors.mean()
    ### END SOLUTION
    return {"loss": loss, "grad_w": grad_w, "grad_b": grad_b}
