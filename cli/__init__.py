"""The `taskmill` command: parse, call one function, print."""
