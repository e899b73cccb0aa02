"""The worlds that episodes run in, a sub-package each."""
