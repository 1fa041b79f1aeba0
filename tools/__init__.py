"""Generators of checked-in files. They are for developers, and are not installed."""
