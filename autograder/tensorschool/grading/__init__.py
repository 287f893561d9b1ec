"""Repairs a submission, runs it in isolation, and records the scores."""
