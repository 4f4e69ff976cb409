"""A smooth problem in one dimension, where a classical solver is the better tool. Writes work_precision.png."""

import pinnkit as pk

case = pk.problems.sine_poisson()
table = pk.studies.compare(case.problem, case.exact, seconds=3, tolerances=(1e-2, 1e-7))

print(table)
pk.plot.work_precision(table).figure.savefig("work_precision.png", dpi=150)
