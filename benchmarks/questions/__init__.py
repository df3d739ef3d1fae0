"""Statistics, changes, trends and ranks that are worked out from a result."""
