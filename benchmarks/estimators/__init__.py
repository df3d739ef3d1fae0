"""Choosing among classifiers, and cross-fitting them."""
