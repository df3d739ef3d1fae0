"""How often the default intervals hold the truth."""
