"""Forward jets: a value and its derivatives carried through a network in one pass."""
