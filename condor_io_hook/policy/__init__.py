"""In: the verdict and the settings. Out: what admission, eviction and draining should do."""
