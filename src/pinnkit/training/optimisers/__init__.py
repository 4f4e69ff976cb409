"""The entries of `stages=`: the settings of each optimiser, and changes of a KAN's grid."""
