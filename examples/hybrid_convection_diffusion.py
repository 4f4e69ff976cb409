"""The hybrid KAN + MLP against its two branches, on a narrow Gaussian that travels and spreads."""

from hybrid_study import main

if __name__ == "__main__":
    main("convection_diffusion", __doc__, quick_steps=45, highest_frequency=4)
