"""The hook: it reads a node's counters, and publishes what they say."""
