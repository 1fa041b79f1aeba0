"""A report in each form that leaves the program."""
