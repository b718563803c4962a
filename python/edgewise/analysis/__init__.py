"""Audits, rules and their baseline, findings for CI, and the difference between two graphs."""
