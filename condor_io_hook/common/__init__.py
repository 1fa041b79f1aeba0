"""Plumbing that every role needs. It knows nothing of HTCondor or of disks."""
