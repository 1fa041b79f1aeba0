"""In and out: the state, recordings and the files of the governor, each with its format."""
