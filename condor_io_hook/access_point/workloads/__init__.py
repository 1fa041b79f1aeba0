"""The command workloads."""
