"""The threads that turn recorded samples into committed rows."""
