"""Finds wrong verdicts, and proposes the verifier versions that mend them."""
