"""Reads solution notebooks, builds the student edition, and audits the checks."""
