"""The grader as exports carry it: taskmill's own code, run inside another harness's container.

It has the standard library and nothing else. `launch.py` starts it.
"""
