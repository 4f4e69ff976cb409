"""The network against the classical solvers: the time that each needs for an error of 1e-4."""

import pinnkit as pk

for make_case in (pk.problems.sine_poisson, pk.problems.helmholtz, pk.problems.burgers):
    case = make_case()
    table = pk.studies.compare(case.problem, case.exact, seconds=12, tolerances=[3e-5])
    print(f"\n{make_case.__name__}")
    best = pk.studies.Table()
    for method in dict.fromkeys(row["method"] for row in table):
        rows = [row for row in table if row["method"] == method]
        best.append(next((row for row in rows if row["error"] <= 1e-4), rows[-1]))
    print(best)
