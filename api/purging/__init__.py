"""The `purge` operation: a repository is removed from the workspace, and refused from then on."""
