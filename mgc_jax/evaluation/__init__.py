"""Scoring models, with confidence intervals."""
