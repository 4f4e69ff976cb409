"""The choices that `solve` makes when the user makes none."""
