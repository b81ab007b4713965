"""Measuring work without a clock."""

import cProfile
import gc
import pstats


def calls(work):
    """How many functions `work()` calls."""
    profile = cProfile.Profile()
    gc.collect()
    profile.runcall(work)
    return pstats.Stats(profile).total_calls
