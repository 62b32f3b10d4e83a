"""Reading other programs' files as recordings."""
