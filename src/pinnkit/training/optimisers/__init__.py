"""Optimisers. They see a residual vector and its Jacobian, and know nothing of PDEs."""
