"""Files: saved solutions, checkpoints and exports."""
