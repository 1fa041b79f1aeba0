"""From the published averages back to the counts that went into them."""

import itertools
import math


def amount(ads, series):
    """Return how much a series of 15 minutes saw in all. The ads are all since its beginning."""
    total = weight = weighted = 0.0
    for ad in itertools.dropwhile(lambda ad: ad[series] is None, ads):
        elapsed = ad["IntervalSeconds"]
        keep = math.exp(-elapsed / 900)
        weight = weight * keep + 1 - keep
        total += (ad[series] * weight - weighted * keep) / (1 - keep) * elapsed
        weighted = ad[series] * weight
    return total
