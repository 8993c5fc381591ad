"""Channel versions that two forks of a thread never share."""

import math
import os
import random

Version = str | int | float

_random = random.SystemRandom()


def next_version(current: Version | None) -> Version:
    """LangGraph compares a thread's versions with each other, so an imported or REST thread keeps its type."""
    if isinstance(current, int):
        return current + 1
    if isinstance(current, float):
        return math.floor(current) + 1 + _random.random()
    # The official savers' layout, so that a thread can move between them and us.
    count = int(current.partition(".")[0]) if current else 0
    return f"{count + 1:032}.{os.urandom(8).hex()}"
