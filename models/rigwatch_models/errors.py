"""What this package raises for input it cannot use."""


class ModelError(Exception):
    """A bundle, a signal or a training set does not suit the job. Exit code 2."""
