"""Synthetic music, for the demo and for tests."""
