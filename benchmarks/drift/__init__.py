"""The test of whether a classifier's errors have changed."""
