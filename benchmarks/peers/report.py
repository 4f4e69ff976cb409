"""Markdown tables and a plot from the results file."""

import json
import math
from collections import defaultdict
from statistics import median

from entries import ENTRIES, NETWORKS, TARGETS
from matplotlib.figure import Figure
from statements import DEGREE, GRID, STATEMENTS, STEP_STATEMENT, STEP_WIDTHS

ACCURACY = """## Time to an error

Seconds to a relative L2 error at 20,000 points that training never saw; on the rod, to a relative error in the
constant, which can dip early as the estimate passes the true value. Set-up and compilation are counted; imports and
measuring the error are not. A run ends at {target} or at the cap. A ratio with > is against a peer that ran to the cap.
"""

STEP = f"""## One Adam step

Burgers in float32, with {STEP_STATEMENT.counts[0]:,} points inside and {sum(STEP_STATEMENT.counts[1:])} for the \
conditions, through each library's own loop where it has one.
The MLP is {STEP_WIDTHS["MLP"]}, and the KAN {STEP_WIDTHS["KAN"]} with grid {GRID} and degree {DEGREE}. No peer has \
their hybrid, HPKM, so it
is compared with the fastest KAN peer. Parameter counts differ where a library has its own scales and biases.
"""


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def has_figures(run):
    return bool(run.get("curve") or run.get("ms")) or "failure" not in run


def time_to(run, target):
    return next((seconds for seconds, error in run.get("curve", ()) if error <= target), math.inf)


def best_error(run):
    return min((error for _, error in run.get("curve", ())), default=math.inf)


def one_line(run):
    figures = [f"{run['ms']:.2f} ms, set-up {run['setup']:.1f} s"] if "ms" in run else []
    if "curve" in run:
        figures += [f"{_power(target)} {_time([run], target)}" for target in TARGETS] + [f"best {best_error(run):.1e}"]
    figures += [run["failure"]] if "failure" in run else []
    return f"{run['problem']}, {run['library']}, seed {run['seed']}: {'; '.join(figures)}"


def _power(target):
    return f"1e{round(math.log10(target))}"


def _number(value):
    return f"{value:.3g}" if value < 100 else f"{value:.0f}"


def _table(header, rows):
    return "".join(f"| {' | '.join(map(str, row))} |\n" for row in [header, ["---"] * len(header), *rows])


def _median_time(runs, target):
    return median(time_to(run, target) for run in runs)


def _cap(runs):
    return min(run["cap"] for run in runs)


def _time(runs, target):
    seconds, reached = _median_time(runs, target), sum(time_to(run, target) < math.inf for run in runs)
    text = f"{_number(seconds)} s" if seconds < math.inf else f"not reached in {_cap(runs):g} s"
    return text + (f" (reached by {reached} of {len(runs)})" if 0 < reached < len(runs) else "")


def _note(name, runs):
    failures = sorted({run["failure"].replace("|", "/") for run in runs if "failure" in run})
    if runs and not failures:
        return ""
    if any(failure.startswith("PackageNotFoundError") for failure in failures):
        return f"not run: {ENTRIES[name].package} is not installed"
    return f"failed: {'; '.join(failures)}" if failures else "not run"


def _lead(measured, names, target):
    """How many times sooner pinnkit reached the target than the first of `names`."""
    peers = [name for name in names if name in measured]
    if not peers or "pinnkit" not in measured:
        return ""
    name = min(peers, key=lambda name: (_median_time(measured[name], target), median(map(best_error, measured[name]))))
    own, other = _median_time(measured["pinnkit"], target), _median_time(measured[name], target)
    if own == math.inf:
        return "pinnkit did not reach it"
    ratio = _number(other / own) if other < math.inf else f"> {_number(_cap(measured[name]) / own)}"
    return f"{ratio} ({ENTRIES[name].title})"


def _measured(groups):
    return {name: kept for name, runs in groups.items() if (kept := list(filter(has_figures, runs)))}


def _accuracy(groups):
    names = [name for name, entry in ENTRIES.items() if entry.solves]
    rivals = {
        "the best peer": [name for name in names if ENTRIES[name].is_peer],
        "DeepXDE": [name for name in names if ENTRIES[name].package == "deepxde"],
    }
    leads = [
        [problem, _power(target), *(_lead(_measured(groups[problem]), each, target) for each in rivals.values())]
        for problem in STATEMENTS
        for target in TARGETS
    ]
    yield ACCURACY.format(target=_power(min(TARGETS)))
    yield _table(["Problem", "Error", *(f"Times faster than {rival}" for rival in rivals)], leads)
    for problem, statement in STATEMENTS.items():
        rows, measured = [], _measured(groups[problem])
        for name in names:
            runs, cells = measured.get(name, []), [""] * (len(TARGETS) + 1)
            if runs:
                best = median(map(best_error, runs))
                cells = [*(_time(runs, target) for target in TARGETS), f"{best:.1e}" if best < math.inf else "none"]
            rows.append([ENTRIES[name].title, *cells, len(runs), _note(name, groups[problem][name])])
        yield f"### {problem}\n\nPeers, unless their settings differ below: {statement.describe()}.\n"
        yield _table(["Library", *(f"To {_power(target)}" for target in TARGETS), "Best error", "Seeds", "Note"], rows)
    latest = {name: run for problem in STATEMENTS for name in names for run in _measured(groups[problem]).get(name, ())}
    yield (
        "### Settings\n\nPeers see inputs scaled to [−1, 1], fixed Sobol points and soft conditions, unless stated, "
        "and fit the logarithm of\nthe rod's constant. Their torch losses are multiplied by a constant, so that L-BFGS "
        "does not stall early.\n"
    )
    rows = [[ENTRIES[name].title, run["version"], run["settings"]] for name, run in latest.items()]
    yield _table(["Library", "Version", "Settings"], rows)


def _steps(groups):
    def figure(network, name, key="ms"):
        values = [run[key] for run in groups[network][name] if key in run]
        return median(values) if values else math.inf

    rows = []
    for network in NETWORKS:
        peers = [name for name, entry in ENTRIES.items() if entry.is_peer]
        fastest = min(figure("MLP" if network == "MLP" else "KAN", name) for name in peers)
        for name in (name for name, entry in ENTRIES.items() if network in entry.networks):
            ms, cells = figure(network, name), [""] * 4
            if ms < math.inf:
                ratio = _number(fastest / ms) if fastest < math.inf else ""
                cells = [f"{figure(network, name, 'parameters'):.0f}", _number(ms), ratio]
                cells += [f"{figure(network, name, 'setup'):.1f}"]
            rows.append([network, ENTRIES[name].title, *cells, _note(name, groups[network][name])])
    header = ["Network", "Library", "Parameters", "ms", "Times the fastest peer's speed", "Set-up and compilation, s"]
    return [STEP, _table([*header, "Note"], rows)]


def _plot(groups, path):
    figure, lines = Figure(figsize=(13, 7.5), layout="constrained"), {}
    *panels, spare = figure.subplots(2, math.ceil((len(STATEMENTS) + 1) / 2)).flat
    for panel, problem in zip(panels, STATEMENTS, strict=False):
        for index, name in enumerate(name for name, entry in ENTRIES.items() if entry.solves):
            style = {"color": f"C{index - 1}", "linewidth": 1} if ENTRIES[name].is_peer else {"color": "black"}
            for curve in (run["curve"] for run in groups[problem][name] if run.get("curve")):
                (lines[ENTRIES[name].title],) = panel.plot(
                    *zip(*curve, strict=True), "o-", markevery=[-1], ms=3, **style
                )
        for target in TARGETS:
            panel.axhline(target, color="grey", linestyle=":", linewidth=1)
        panel.set(title=problem, xscale="log", yscale="log", xlabel="seconds", ylabel="relative error")
        panel.set_xlim(0.1, max(100, panel.get_xlim()[1]))
    spare.axis("off")
    spare.legend(lines.values(), lines.keys(), loc="center", title="One line for each seed", frameon=False)
    figure.savefig(path, dpi=110)


def write(runs, path):
    """Of the runs with one problem, library and seed, the latest counts."""
    groups = defaultdict(lambda: defaultdict(list))
    latest = {(run["problem"], run["library"], run["seed"]): run for run in runs}.values()
    for run in latest:
        groups[run["problem"]][run["library"]].append(run)
    cores = " or ".join(map(str, sorted({run["threads"] for run in latest})))
    picture = path.with_suffix(".png")
    introduction = (
        f"# Beside other libraries\n\nWritten by `benchmarks/peers/run.py`. Each run had a fresh process and {cores} "
        f"core(s). Figures are medians over seeds.\n\n![Error against time]({picture.name})\n"
    )
    path.write_text("\n".join([introduction, *_accuracy(groups), *_steps(groups)]))
    _plot(groups, picture)
