"""The machinery around the ladder: messages, sessions, the episode driver, the gate and the log."""
