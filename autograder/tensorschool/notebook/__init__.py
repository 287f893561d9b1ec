"""Reads notebooks and chapters, repairs submitted work, and plans which cells run."""
