"""Generated inputs, and the measuring of one command."""

import json
import math
import os
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import indent
from typing import NamedTuple

CHECKOUT = Path(__file__).resolve().parent.parent
MIB = 1 << 20
ROUNDS = 4
SLOW_SECONDS = 15
CONFIG = """\
apiVersion: precast/v1
kind: Render
metadata: {name: bench}
spec: {inputs: [manifests, rancher], ca: {dir: ca}, labels: [{set: {env: prod}}]}
"""


class Result(NamedTuple):
    seconds: float
    peak_mib: float
    last_output: str


@dataclass
class Ratio:
    work: str
    measured: float
    target: float


@dataclass
class Job:
    """A command line, run in `folder`. `prepare` is a shell line that runs before it each time, untimed."""

    folder: Path
    line: str
    stdin: str = os.devnull
    prepare: str = "true"
    status: int = 0


@dataclass
class Bench:
    precast: Path
    corpus: Path
    scratch: Path
    seed: int
    ratios: list[Ratio] = field(default_factory=list)

    def fleet(self, apps: int) -> Path:
        """A repository from tools/make-fleet, with its objects in the forms that the hosts send too."""
        folder = self.scratch / str(apps)
        if not folder.exists():
            subprocess.run([CHECKOUT / "tools/make-fleet", folder, f"--apps={apps}", f"--seed={self.seed}"], check=True)
            stream = (folder / "stream.yaml").read_text() + "---\n" + (folder / "rancher/cluster.yaml").read_text()
            items = "".join("- " + indent(document, "  ")[2:] for document in stream.split("---\n"))
            config = indent(CONFIG, "  ")
            (folder / "all.yaml").write_text(stream)
            (folder / "config.yaml").write_text(CONFIG)
            (folder / "list.yaml").write_text(f"apiVersion: v1\nkind: List\nitems:\n{items}")
            (folder / "function.yaml").write_text(
                f"apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems:\n{items}functionConfig:\n{config}"
            )
        return folder

    def run(self, job: Job, before: list[str]) -> "subprocess.CompletedProcess[str]":
        """Runs `job` once, through the program in `before`, and checks its exit status."""
        subprocess.run(job.prepare, shell=True, cwd=job.folder, check=True)
        with open(job.folder / job.stdin) as stdin:
            command = before + shlex.split(job.line)
            done = subprocess.run(command, cwd=job.folder, env=self.env(), stdin=stdin, capture_output=True, text=True)
        if done.returncode != job.status:
            raise SystemExit(f"`{job.line}` exited {done.returncode}:\n{done.stderr[-2000:]}")
        return done

    def env(self) -> dict[str, str]:
        return {**os.environ, "PATH": f"{self.precast.parent}{os.pathsep}{os.environ['PATH']}"}

    def once(self, job: Job) -> Result:
        done = self.run(job, ["time", "--quiet", "--format=\n%e %M"])
        seconds, kibibytes = done.stderr.splitlines()[-1].split()
        return Result(float(seconds), int(kibibytes) / 1024, done.stdout[-1000:])

    def best_of(self, job: Job, runs: int) -> float:
        report = self.scratch / "times.json"
        options = ["--shell=none", "--style=none", "--ignore-failure", f"--runs={runs}", f"--export-json={report}"]
        options += [f"--input={job.stdin}", f"--prepare=sh -c {shlex.quote(job.prepare)}", job.line]
        subprocess.run(["hyperfine", *options], cwd=job.folder, env=self.env(), check=True, capture_output=True)
        return float(json.loads(report.read_text())["results"][0]["min"])

    def measure(self, *jobs: Job) -> list[Result]:
        """Runs the jobs in turns, so that a busy spell of the machine hits them alike. A slow peer runs only once."""
        first = [self.once(job) for job in jobs]
        best = [result.seconds if result.seconds > SLOW_SECONDS else math.inf for result in first]
        for _ in range(ROUNDS):
            for index, (job, result) in enumerate(zip(jobs, first)):
                if result.seconds <= SLOW_SECONDS:
                    runs = max(1, int(0.6 / (result.seconds + 0.02))) if job.prepare == "true" else 1
                    best[index] = min(best[index], self.best_of(job, runs))
        return [result._replace(seconds=seconds) for result, seconds in zip(first, best)]


def duration(seconds: float) -> str:
    if seconds >= 1:
        return f"{seconds:.3g} s"
    return f"{seconds * 1000:.{1 if seconds < 0.01 else 0}f} ms"


def times(ratio: float) -> str:
    return f"{ratio:,.{2 if ratio < 2 else 1 if ratio < 100 else 0}f}x"


def row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells: object) -> None:
    row(*cells)
    print("|" + "---|" * len(cells))
