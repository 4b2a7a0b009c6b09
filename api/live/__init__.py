"""Live training: episodes that a trainer drives, graded and stored as they end."""
