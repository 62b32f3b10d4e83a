"""Indicators and findings that need no training."""
