"""Lays constraints over a task, proves that they can be met, and checks rollouts against them."""
