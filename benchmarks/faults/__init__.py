"""The fault campaign: it injects faults into the real daemon, and counts what is lost."""
