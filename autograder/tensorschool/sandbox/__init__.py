"""Runs a notebook in a confined process, within limits, and brings back what its answers did."""
