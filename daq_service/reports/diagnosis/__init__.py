"""The plot of a diagnosis."""
