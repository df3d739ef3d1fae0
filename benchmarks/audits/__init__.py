"""Audits of one target: the labels they save, their plans, and what confidences add."""
