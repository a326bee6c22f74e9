"""How good a set of predictions is. `Task.scorer` gives the scorer for a task."""
