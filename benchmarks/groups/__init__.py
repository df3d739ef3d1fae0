"""Natural groups, such as real sites, weeks and systems."""
