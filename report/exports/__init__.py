"""A run's traces in formats that other tools read."""
