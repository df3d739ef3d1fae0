"""Statistics on plain arrays, batched over a leading axis of groups."""
