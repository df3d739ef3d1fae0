"""How error rates vary between natural groups: sites, weeks, systems."""
