"""The problem statement: fields, unknowns, terms, and binding by parameter name."""
