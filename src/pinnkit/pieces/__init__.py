"""Adaptive training of pieces."""
