"""The hybrid KAN + MLP against its two branches, on the advection of a sine."""

from hybrid_study import main

if __name__ == "__main__":
    main("advection", __doc__, quick_steps=25, highest_frequency=20)
