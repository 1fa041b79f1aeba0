"""The command pool."""
