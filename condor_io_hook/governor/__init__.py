"""In: a Report. Out: limits, which writer.py alone puts into the cgroups, as root."""
