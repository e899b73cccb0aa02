"""Playing a study's episodes in other processes, on this machine or on a Ray cluster.

The scheduler, the gate and the log stay with the run. Each worker holds a runtime of its own.
"""
