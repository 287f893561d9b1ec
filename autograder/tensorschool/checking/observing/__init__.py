"""Runs an answer on cases and records what it did. Only this runs beside student code."""
