"""In: two Samples. Out: rates and averages, of the storage and of each job. No thresholds."""
