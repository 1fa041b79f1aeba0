"""The command measure."""
