"""A runtime that a program keeps open, submitting and cancelling single episodes."""
