"""Fitting and measuring models. Needs the `train` extra; the runtime never imports it."""
