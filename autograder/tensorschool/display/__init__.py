"""Tensors and verdicts as text and HTML, and the plots that lessons use."""
