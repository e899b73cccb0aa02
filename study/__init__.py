"""Studies: the file, its frozen form, the runtime that it configures, and the scheduler."""
