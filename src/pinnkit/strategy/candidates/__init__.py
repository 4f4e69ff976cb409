"""Every `Candidate` that a file in this folder defines takes part in default training."""
