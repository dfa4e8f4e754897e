"""Turns a failing case into a finding: reduces it, blames it, and merges it with its like."""
