"""Classifiers of feature matrices. Each one is fitted, calibrated and exported to ONNX."""
