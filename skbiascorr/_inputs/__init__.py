"""Users' containers, read into arrays."""
