"""`jevloop shadow`: another selector's picks on the menus of a recorded run."""
