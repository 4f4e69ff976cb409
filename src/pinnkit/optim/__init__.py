"""Optimisers and linear algebra. They see a residual vector and its Jacobian, and know nothing of PDEs."""
