"""In: a quiet block device. Out: how fast it reads, found by reading it. Only `measure` uses it."""
