"""The one training loop, the stages that run in it, and its history."""
