"""The hybrid KAN + MLP against its two branches, on the Helmholtz equation with u = sin πx sin 4πy."""

from hybrid_study import main

if __name__ == "__main__":
    main("helmholtz", __doc__, quick_steps=25, highest_frequency=8, along="y", x=0.5)
