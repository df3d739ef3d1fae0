"""Advice on what to label next, and on what to review."""
