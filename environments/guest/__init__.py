"""Code that runs inside a sandbox, on the environment's interpreter.

It may import only the standard library, pytest and its own modules.
"""
