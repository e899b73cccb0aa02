"""The `jevloop` command. Signals, the terminal and process-wide tuning live here alone."""
