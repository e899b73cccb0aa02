"""Reading run folders and files of rows."""
