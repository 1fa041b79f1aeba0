"""In: a Report. Out: ClassAds, JSON, metrics and log lines, with their names and sentences."""
