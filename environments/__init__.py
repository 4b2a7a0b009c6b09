"""Sources, builds, sandboxes, the test runner and task generators."""
