"""A report as JSON, CSV and Markdown."""
