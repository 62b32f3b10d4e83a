"""Scoring windows, in a worker process or in a batch."""
