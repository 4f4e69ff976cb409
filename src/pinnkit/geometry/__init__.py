"""Domains and the places in them. Points are float64 NumPy arrays with one column per coordinate."""
