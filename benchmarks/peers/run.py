"""Run pinnkit and its peers in turn, each in a fresh process, then write the tables and the plot.

Runs that the results file already holds are skipped. Start this with the Python that has pinnkit.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import report
from entries import ENTRIES, NETWORKS
from install import HERE, WORK, add_environment_option
from statements import STATEMENTS


def parse():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    add_environment_option(parser)
    parser.add_argument("--part", nargs="+", choices=["step", "accuracy"])
    parser.add_argument("--problem", nargs="+", choices=[*STATEMENTS, *NETWORKS], help="for a step, the network")
    parser.add_argument("--library", nargs="+", choices=list(ENTRIES))
    parser.add_argument("--seed", nargs="+", type=int, help="these seeds, in place of --seeds")
    parser.add_argument("--seeds", type=int, default=3, help="how many seeds, from 0")
    parser.add_argument("--cap", type=float, default=300.0, help="the most seconds that a run may train for")
    parser.add_argument("--repeats", type=int, default=5, help="timed rounds of Adam steps")
    parser.add_argument("--steps", type=int, default=50, help="Adam steps in a peer's round")
    parser.add_argument("--cores", nargs="+", type=int, help="CPU ids to pin every run to; by default, all")
    parser.add_argument("--results", type=Path, default=WORK / "results.jsonl", help="the file to append to")
    parser.add_argument("--report", type=Path, default=HERE.parents[1] / "docs/peers.md", help="with a .png beside it")
    parser.add_argument("--again", action="store_true", help="repeat runs that are done; the latest one counts")
    parser.add_argument("--report-only", action="store_true", help="run nothing")
    return parser.parse_args()


def jobs(options):
    """Seed by seed, so that an interrupted benchmark has covered as much as it could."""
    threads = len(options.cores or range(os.cpu_count()))
    steps = [("step", network, name) for network in NETWORKS for name in ENTRIES if network in ENTRIES[name].networks]
    races = [("accuracy", problem, name) for problem in STATEMENTS for name in ENTRIES if ENTRIES[name].solves]
    limits = {"step": {"repeats": options.repeats, "steps": options.steps}, "accuracy": {"cap": options.cap}}
    for seed in options.seed or range(options.seeds):
        for choice in steps + races:
            job = dict(zip(("part", "problem", "library"), choice, strict=True))
            if all(value in (getattr(options, key) or [value]) for key, value in job.items()):
                yield job | {"seed": seed, "threads": threads} | limits[job["part"]]


def launch(job, options):
    entry, truth = ENTRIES[job["library"]], options.results.with_name(f"truth_{job['problem']}.npz")
    if job["part"] == "accuracy" and not truth.exists():
        from truth import write_truth  # imports torch, which a report does not need

        write_truth(job["problem"], truth)
    python = options.env / "bin/python" if entry.is_peer else Path(sys.executable)
    if not python.exists():
        sys.exit(f"There is no environment at {options.env}. Run install.py, or give --env.")
    environment = {
        key: value for key, value in os.environ.items() if key not in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
    }
    environment |= {f"{pool}_NUM_THREADS": str(job["threads"]) for pool in ("OMP", "MKL", "OPENBLAS")}
    environment |= {"JAX_PLATFORMS": "cpu", "CUDA_VISIBLE_DEVICES": ""} | entry.environment
    with tempfile.TemporaryDirectory() as folder, options.results.with_suffix(".log").open("a") as log:
        environment |= {"TORCHINDUCTOR_CACHE_DIR": folder, "JAX_ENABLE_COMPILATION_CACHE": "false"}  # compile cold
        result, limit = Path(folder, "result.json"), 2 * job.get("cap", 600) + 300
        print(job, file=log, flush=True)
        command = [python, HERE / "worker.py", json.dumps(job), truth, result]
        try:
            subprocess.run(command, env=environment, stdout=log, stderr=log, timeout=limit, check=True)
        except subprocess.TimeoutExpired:
            return {"failure": f"it had not returned after {limit:g} s"}
        except subprocess.CalledProcessError as error:
            return {"failure": f"its process ended with code {error.returncode}"}
        return json.loads(result.read_text())


def main():
    options = parse()
    if options.cores:
        os.sched_setaffinity(0, options.cores)  # the runs inherit it, and XLA sizes its thread pool by it
    options.results.parent.mkdir(parents=True, exist_ok=True)
    options.results.touch()
    done = [] if options.again else [run for run in report.read(options.results) if report.has_figures(run)]
    for job in [] if options.report_only else jobs(options):
        if not any(job.items() <= run.items() for run in done):
            run = job | launch(job, options)
            with options.results.open("a") as file:
                print(json.dumps(run), file=file)
            print(report.one_line(run), flush=True)
    report.write(report.read(options.results), options.report)


if __name__ == "__main__":
    main()
