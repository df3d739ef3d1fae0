"""The kinds of interval."""
