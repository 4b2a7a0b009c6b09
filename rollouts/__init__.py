"""Policies, and the ungraded rollouts that they produce."""
