"""Admission, eviction and draining. They take the node's report, and run only when asked for."""
