"""How far a solution can be trusted, judged without the exact solution."""
