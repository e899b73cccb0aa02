"""Back ends of the FrontierPlanner."""
