"""In: the startd, its configuration and the collector. Out: knobs, claims and slot ads."""
