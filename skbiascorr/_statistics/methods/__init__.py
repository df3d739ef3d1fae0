"""The methods of correction."""
