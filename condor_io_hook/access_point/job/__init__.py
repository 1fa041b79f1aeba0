"""The command job."""
