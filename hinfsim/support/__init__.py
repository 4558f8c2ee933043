"""What knows nothing of learning: errors, settings, limits, and safe text."""
