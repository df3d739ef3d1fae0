"""The error model, and how it reads test sets and targets."""
