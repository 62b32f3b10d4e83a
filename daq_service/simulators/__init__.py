"""Simulated devices wired to a rig file."""
