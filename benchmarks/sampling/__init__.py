"""Strata, clusters, weights and other sampling designs."""
