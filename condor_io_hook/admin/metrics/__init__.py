"""The command metrics."""
