"""From the published averages back to the counts that went into them."""

import math


def amount(ads, series):
    """Return how much a series of 15 minutes saw in all. The ads are all since its beginning."""
    assert ads[-1][series] is not None, ads[-1]
    total = weight = weighted = 0.0
    for ad in ads:
        elapsed = ad["IntervalSeconds"]
        keep = math.exp(-elapsed / 900)
        if ad[series] is None:  # that interval has no weight, and what was done in it is missing
            weight, weighted = weight * keep, weighted * keep
            continue
        weight = weight * keep + 1 - keep
        total += (ad[series] * weight - weighted * keep) / (1 - keep) * elapsed
        weighted = ad[series] * weight
    return total
