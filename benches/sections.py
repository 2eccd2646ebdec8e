"""What is measured. Each function prints one table."""

import json
import re
import shlex
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from harness import CHECKOUT, MIB, Bench, Job, Ratio, Result, duration, header, row, times

SIZES = [4, 200, 2000, 20000]
OBJECTS = ["21 objects", "1,048", "10,480", "104,800"]
EDITS = "--ca-dir ca --label env=prod"
RENDER = f"precast render manifests rancher {EDITS}"
YQ = """yq '.metadata.labels.env="prod"'"""
KYVERNO = "unshare --map-root-user --net kyverno"


def size(*paths: Path) -> float:
    """MiB of the files at and below `paths`."""
    return sum(file.stat().st_size for path in paths for file in [path, *path.rglob("*")] if file.is_file()) / MIB


def memory(result: Result, read: float) -> str:
    return f"{result.peak_mib:.0f} of {16 + 8 * read:.0f} MiB"


def quoted(*paths: Path) -> str:
    return shlex.join(map(str, paths))


def render(bench: Bench) -> None:
    header("Input", "precast", "yq", "Ratio", "kustomize", "Ratio", "Memory, of the bound")

    def compare(name: str, ours: Job, yq: str, read: float, target: float | None, with_kustomize: bool = False) -> None:
        peers = [f"{YQ} {yq}", "kustomize build ."][: 1 + with_kustomize]
        own, *others = bench.measure(ours, *(Job(ours.folder, line) for line in peers))
        cells = [cell for peer in others for cell in [duration(peer.seconds), times(peer.seconds / own.seconds)]]
        row(name, duration(own.seconds), *[*cells, "", ""][:4], memory(own, read))
        if target:
            bench.ratios.append(Ratio(f"{name}, beside yq", others[0].seconds / own.seconds, target))

    for apps, target in zip(SIZES, [3, None, 20, None]):
        fleet = bench.fleet(apps)
        read, stream = size(fleet / "all.yaml"), Job(fleet, f"precast render all.yaml {EDITS}")
        compare(f"{apps:,} apps, a folder", Job(fleet, RENDER), "all.yaml", read, target, apps <= 200)
        if target:
            compare(f"{apps:,} apps, one stream", stream, "all.yaml", read, target)
    real = bench.corpus / "real"
    ours = Job(real, "precast render kubeflow --ca-dir kubeflow-ca --label env=prod")
    compare("kubeflow", ours, quoted(*sorted(real.glob("kubeflow/**/*.yaml"))), size(real / "kubeflow"), 20)


def pod_policies(bench: Bench, family: str) -> list[Path]:
    levels = [bench.corpus / "kyverno" / family / level for level in ["baseline", "restricted"]]
    return sorted(file for level in levels for file in level.glob("*/*.yaml") if file.stem == file.parent.name)


def check_line(policies: list[Path], manifests: str = "stream.yaml") -> str:
    return f"precast check {manifests} " + " ".join(f"--policy {quoted(policy)}" for policy in policies)


def policies(bench: Bench) -> None:
    header("Work", "Passes and failures", "precast", "Memory", "Kyverno CLI", "Memory", "Ratio")

    def cells(result: Result) -> list[str]:
        return [duration(result.seconds), f"{result.peak_mib:.0f} MiB"]

    def compare(name: str, counts: str, own: Result, peer: Result, target: float) -> None:
        row(name, counts, *cells(own), *cells(peer), times(peer.seconds / own.seconds))
        bench.ratios.append(Ratio(f"{name}, beside Kyverno", peer.seconds / own.seconds, target))

    def counts_in(result: Result, pattern: str = r"(\d+) pass, (\d+) fail") -> str:
        return " and ".join(f"{int(count):,}" for count in re.findall(pattern, result.last_output)[-1])

    for kind, family, apps, target in [
        ("ClusterPolicies", "pod-security", 2000, 200),
        ("ValidatingPolicies", "pod-security-vpol", 200, 2000),
    ]:
        fleet, files = bench.fleet(apps), pod_policies(bench, family)
        apply = Job(fleet, f"{KYVERNO} apply {quoted(*files)} -r stream.yaml", status=1)
        own, peer = bench.measure(Job(fleet, check_line(files), status=1), apply)
        if counts_in(own) != counts_in(peer, r"pass: (\d+), fail: (\d+)"):
            raise SystemExit(f"precast counts {counts_in(own)}, and Kyverno does not:\n{peer.last_output}")
        compare(f"{len(files)} {kind}, {apps:,} apps", counts_in(own), own, peer, target)
    [own] = bench.measure(Job(bench.fleet(2000), check_line(pod_policies(bench, "pod-security-vpol")), status=1))
    row("12 ValidatingPolicies, 2,000 apps", counts_in(own), *cells(own), "", "", "")
    # precast fails the few expectations that only Kyverno's leniencies pass.
    ours, theirs = Job(bench.corpus, "precast test kyverno", status=1), Job(bench.corpus, f"{KYVERNO} test kyverno")
    own, peer = bench.measure(ours, theirs)
    compare("367 test suites", "", own, peer, 50)


def commands(bench: Bench) -> None:
    check = check_line(pod_policies(bench, "pod-security"), "manifests")
    review = str(CHECKOUT / "examples/admit/review.json")
    copy = "rm -rf copy; cp -R manifests copy; cp rancher/* copy; sync"
    here = Path()
    jobs = {
        "`render`": Job(here, RENDER),
        "`render -o`, cold": Job(here, f"{RENDER} -o out", prepare="rm -rf out; sync"),
        "`render -o`, unchanged": Job(here, f"{RENDER} -o out"),
        "`render -o --check`": Job(here, f"{RENDER} -o out --check"),
        "`render --in-place`": Job(here, f"precast render copy {EDITS} --in-place", prepare=copy),
        "`render --all-clusters`, unchanged": Job(here, f"{RENDER} --all-clusters -o clusters"),
        "`render --format json`": Job(here, f"{RENDER} --format json"),
        "`render --emit json-patch`": Job(here, f"{RENDER} --emit json-patch"),
        "`render --emit apply`": Job(here, f"{RENDER} --emit apply"),
        "`diff`": Job(here, RENDER.replace("render", "diff")),
        "`admit`": Job(here, RENDER.replace("render", "admit"), stdin=review),
    }
    for name in ["text", "json", "sarif", "junit", "github", "policy-report", "policy-status"]:
        jobs[f"`check --format {name}`"] = Job(here, f"{check} --format {name}", status=1)
    header("Command", *OBJECTS, "Last step", "Memory, of the bound")
    for name, job in jobs.items():
        results = bench.measure(*(replace(job, folder=bench.fleet(apps)) for apps in SIZES))
        seconds, read = [result.seconds for result in results], size(bench.fleet(SIZES[-1]) / "all.yaml")
        row(name, *map(duration, seconds), times(seconds[-1] / seconds[-2]), memory(results[-1], read))


def hosts(bench: Bench) -> None:
    """Each entry point beside `render` on the same objects, in the same form: a stream, or a folder."""
    stream = f"precast render all.yaml {EDITS}"
    entries = {
        "`fn`": ("precast fn", "function.yaml", stream),
        "`argocd`": ("precast argocd --config config.yaml", "/dev/null", RENDER),
        "`render -`, as under Helm": (f"precast render - {EDITS}", "all.yaml", stream),
    }
    header("Entry point", *OBJECTS)
    for name, (line, stdin, plain) in entries.items():
        pairs = (bench.measure(Job(fleet, line, stdin), Job(fleet, plain)) for fleet in map(bench.fleet, SIZES))
        row(name, *(f"{duration(host.seconds)}, {times(host.seconds / own.seconds)}" for host, own in pairs))


def shapes(bench: Bench) -> None:
    fleet, medium, real = bench.fleet(20000), bench.fleet(2000), bench.corpus / "real"
    (fleet / "list.json").write_text(bench.run(Job(fleet, "precast render all.yaml --format json"), []).stdout)
    (fleet / "line.json").write_text(json.dumps(json.loads((fleet / "list.json").read_text()), separators=(",", ":")))
    texts = [file.read_text() for file in pod_policies(bench, "pod-security")]
    copies = (texts[n % len(texts)].replace("\n  name: ", f"\n  name: p{n}-", 1) for n in range(300))
    (medium / "many.yaml").write_text("\n---\n".join(copies))
    definitions = sorted(real.glob("kube-prometheus/setup/*CustomResourceDefinition.yaml"))
    header("Shape", "Input", "Time", "Memory, of the bound")
    for name, job, paths in [
        ("40,000 small files", Job(fleet, RENDER), [fleet / "manifests"]),
        ("One stream", Job(fleet, f"precast render all.yaml {EDITS}"), [fleet / "all.yaml"]),
        ("One List", Job(fleet, f"precast render list.yaml {EDITS}"), [fleet / "list.yaml"]),
        ("One List, as indented JSON", Job(fleet, f"precast render list.json {EDITS}"), [fleet / "list.json"]),
        ("One List, as a line of JSON", Job(fleet, f"precast render line.json {EDITS}"), [fleet / "line.json"]),
        ("Large CRDs", Job(real, f"precast render {quoted(*definitions)} --label env=prod"), definitions),
        (
            "300 policies, 2,000 apps",
            Job(medium, check_line([medium / "many.yaml"]), status=1),
            [medium / "stream.yaml", medium / "many.yaml"],
        ),
    ]:
        [result], read = bench.measure(job), size(*paths)
        row(name, f"{read:.1f} MiB", duration(result.seconds), memory(result, read))


def pod_security(bench: Bench) -> None:
    """Prediction has no off switch, so its baseline has no template, and each ratio includes deriving too."""
    large, small = bench.fleet(2000), bench.fleet(200)
    template, cluster = (large / "rancher/cluster.yaml").read_text().split("---\n")
    # The fleet's own template allows no seccomp profile, and so refuses every pod.
    template = template.replace(
        "spec:", '  annotations: {seccomp.security.alpha.kubernetes.io/allowedProfileNames: "*"}\nspec:'
    )
    (large / "admitting.yaml").write_text(f"{template}---\n{cluster}")
    clusters = (
        cluster.replace("name: prod", f"name: c{n}")
        + f"status: {{version: {{gitVersion: v1.{[24, 28, 34][n % 3]}.0}}}}\n"
        for n in range(50)
    )
    (small / "clusters.yaml").write_text("---\n".join([template, *clusters]))
    (small / "lossy.yaml").write_text("apiVersion: precast/v1\nkind: Render\nspec: {podSecurity: {acceptLoss: true}}\n")
    # One stream gives a cluster at most two files, which leaves writing out of the figure.
    shared = "stream.yaml clusters.yaml --config lossy.yaml --layout mirror"
    header("Work", "Time", "Baseline", "Ratio")
    for name, fleet, arguments, baseline in [
        ("2,000 apps, a PSP that admits all", large, "manifests admitting.yaml --kube-version 1.24", "manifests"),
        ("2,000 apps, a PSP that refuses all", large, "manifests rancher", "manifests"),
        ("2,000 apps, a template on 1.34", large, "manifests admitting.yaml --kube-version 1.34", "manifests"),
        (
            "2,000 apps, `--pod-security restricted`",
            large,
            "manifests --pod-security restricted --fail-on never",
            "manifests",
        ),
        ("200 apps, 50 clusters beside one", small, f"{shared} --all-clusters -o all", f"{shared} --cluster c0 -o one"),
    ]:
        own, base = bench.measure(*(Job(fleet, f"precast render {EDITS} {words}") for words in [arguments, baseline]))
        row(name, duration(own.seconds), duration(base.seconds), times(own.seconds / base.seconds))


ALL: dict[str, Callable[[Bench], None]] = {
    "render": render,
    "policies": policies,
    "commands": commands,
    "hosts": hosts,
    "shapes": shapes,
    "pod-security": pod_security,
}
