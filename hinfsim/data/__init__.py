"""A user's columns as a model's features: their encoding, schema and splits."""
