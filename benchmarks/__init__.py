"""Measurements of skbiascorr. Run them from the repository root, as README.md here lists."""
