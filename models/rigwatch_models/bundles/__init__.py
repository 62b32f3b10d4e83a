"""Trained models as folders: their description, front ends, network and predictions."""
