"""Run folders: writing them, reading them back, and deleting parts of them."""
