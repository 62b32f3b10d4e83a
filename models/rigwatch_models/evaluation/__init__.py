"""Measuring a model, or a training method, on data that it has not seen."""
