"""The hybrid KAN + MLP against its two branches, on Poisson's equation with u = sin x²."""

from hybrid_study import main

if __name__ == "__main__":
    main("poisson", __doc__, quick_steps=40, highest_frequency=4)
