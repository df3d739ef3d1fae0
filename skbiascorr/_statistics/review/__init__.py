"""Labels for the items, with given totals."""
