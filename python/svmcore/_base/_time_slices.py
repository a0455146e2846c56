"""Many problems under one deadline, by the rule of src/cpp/base/time_slices.hpp."""

import time
from collections.abc import Callable, Sequence
from typing import TypeVar

Problem = TypeVar("Problem")
_SHORTEST_TURN = 0.01  # seconds; a shorter one would be spent on getting ready


def take_turns(
    problems: Sequence[Problem], deadline: float, advance: Callable[[Problem, float], bool]
) -> list[Problem]:
    """Call `advance(problem, until)` until all are finished. Returns those that are not.

    `advance` goes on from where the problem stood, and returns false if it ran out of time. Each
    problem first gets an equal share of the time that is left, even if that is none. The shares
    then double with every turn, so that the cost of resuming cannot eat all of them.
    """
    waiting, shares = list(problems), 1
    while True:
        count, unfinished = len(waiting), []
        for position, problem in enumerate(waiting):
            now = time.perf_counter()
            turn = max(shares / (count - position) * (deadline - now), _SHORTEST_TURN)
            if not advance(problem, min(now + turn, deadline)):
                unfinished.append(problem)
        if not unfinished or shares >= count or time.perf_counter() >= deadline:
            return unfinished
        waiting, shares = unfinished, 2 * shares
