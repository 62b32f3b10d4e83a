"""Signal processing that the models and the diagnostics share."""
