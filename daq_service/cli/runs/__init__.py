"""The `rigwatch runs` commands."""
