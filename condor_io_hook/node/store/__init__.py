"""The hook's files: its state, what it knows of the disks, and recordings."""
