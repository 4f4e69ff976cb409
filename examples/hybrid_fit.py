"""The hybrid KAN + MLP against its two branches, on a function with a jump and fast waves."""

from hybrid_study import main

if __name__ == "__main__":
    main("fit", __doc__, quick_steps=60, highest_frequency=20)
