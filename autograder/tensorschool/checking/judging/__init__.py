"""Compares observations and puts the difference into words. Needs no torch."""
