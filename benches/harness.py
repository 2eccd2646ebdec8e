"""Generated inputs, and the measuring of one command."""

import json
import os
import shlex
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import indent

CHECKOUT = Path(__file__).resolve().parent.parent
MIB = 1 << 20
CONFIG = """\
apiVersion: precast/v1
kind: Render
metadata: {name: bench}
spec: {inputs: [manifests, rancher], ca: {dir: ca}, labels: [{set: {env: prod}}]}
"""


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

    def once(self, job: Job) -> tuple[float, float, str]:
        """The seconds, peak MiB and output of one run."""
        done = self.run(job, ["time", "--quiet", "--format=\n%e %M"])
        seconds, kibibytes = done.stderr.splitlines()[-1].split()
        return float(seconds), int(kibibytes) / 1024, done.stdout

    def measure(self, job: Job) -> tuple[float, float]:
        """The best seconds of about two seconds' runs, and the peak MiB. A slow peer runs only once."""
        seconds, memory, _ = self.once(job)
        if seconds > 10:
            return seconds, memory
        runs = max(3, min(100, int(2 / (seconds + 0.01)))) if job.prepare == "true" else 3
        report = self.scratch / "times.json"
        options = ["--shell=none", "--style=none", "--ignore-failure", f"--runs={runs}", f"--export-json={report}"]
        options += [f"--input={job.stdin}", f"--prepare=sh -c {shlex.quote(job.prepare)}"]
        subprocess.run(["hyperfine", *options, job.line], cwd=job.folder, env=self.env(), check=True, capture_output=True)
        return json.loads(report.read_text())["results"][0]["min"], memory

    def time(self, job: Job) -> float:
        return self.measure(job)[0]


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
