"""A test schedule: its points, its checks, and the place that a test has reached."""
