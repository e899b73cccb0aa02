"""From rows to an answer: reading, statistics, tables, the page and exports."""
