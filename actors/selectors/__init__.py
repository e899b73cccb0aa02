"""Back ends of the JevSelector."""
