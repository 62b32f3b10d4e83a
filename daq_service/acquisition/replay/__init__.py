"""Recordings played in place of devices."""
