"""What readings say: their noise, the priors and the posterior."""
