"""In: rates and averages. Out: the state of the disk, its cause, and which jobs are heavy."""
