"""The tables of a report, as text, for any format to lay out."""
