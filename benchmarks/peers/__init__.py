"""The default method beside QuaPy's and mlquantify's."""
