"""One module for each command, named as it is and defining `command`.

All are imported for `--help`, so each imports what is heavy inside its function.
"""
