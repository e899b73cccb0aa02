"""What every world in a web browser shares: the pool, the observation, the actions, the rules."""
