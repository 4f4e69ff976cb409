"""The product of domains, which is defined with the rest of their algebra."""

from pinnkit.geometry.domain import multiply

__all__ = ["multiply"]
