"""Readers of proc and sys, on a live node or in a copied tree. They produce a Sample."""
