"""Writing runs as other programs' files."""
