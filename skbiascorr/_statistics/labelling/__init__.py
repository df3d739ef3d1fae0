"""Which items to label."""
