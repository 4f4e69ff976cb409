"""Why a classical solver gives no answer."""


class OutOfReach(ValueError):
    """The solver cannot take this problem. The message says why, and what to use instead."""


class NotUnique(OutOfReach):
    """The terms do not single out one solution, so no method can give one."""


class NotConverged(OutOfReach):
    """An iteration found no solution from its starting values."""
