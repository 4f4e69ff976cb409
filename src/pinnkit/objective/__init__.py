"""Points, weights, the residual vector and its Jacobian."""
