"""The protocol as pure code: types, prompts, eligibility and the ladder. Nothing here does I/O."""
