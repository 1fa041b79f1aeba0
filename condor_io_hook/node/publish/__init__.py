"""In: a Report. Out: ClassAds, JSON and log lines, with their names and sentences."""
