//! Kills, full disks, rival runs and hostile sizes. No file is lost or half-written, and the next run converges.

mod common;

use std::collections::BTreeMap;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::{Command, Stdio};

use common::{BINARY, Run, Scratch, checkout, object, run};

type Files = BTreeMap<String, Vec<u8>>;

const POLICY: &str = "apiVersion: kyverno.io/v1\nkind: ClusterPolicy\nmetadata: {name: owner}\nspec:\n  rules:
    - {name: owner, match: {any: [{resources: {kinds: [ConfigMap]}}]}, validate: {pattern: {data: {owner: '?*'}}}}\n";
const WRITERS: [&[&str]; 3] = [
    &["render", "in", "-o", "out", "--label", "env=prod"],
    &["render", "in", "--in-place", "--label", "env=prod"],
    &["check", "in", "--policy", "policy.yaml", "--record", "record.yaml", "--fail-on", "never"],
];

/// A repository whose output and record are out of date: one object is gone, one is new and the others change.
fn repository() -> Scratch {
    let scratch = Scratch::new(&[("policy.yaml", POLICY), (".git/HEAD", "")]);
    let add = |name: &str| scratch.write(&format!("in/{name}.yaml"), object("ConfigMap", name, ""));
    ["a", "b", "gone"].into_iter().for_each(add);
    scratch.write("linked.yaml", object("ConfigMap", "linked", ""));
    symlink("../linked.yaml", scratch.path("in/link.yaml")).unwrap();
    std::fs::set_permissions(scratch.path("in/a.yaml"), PermissionsExt::from_mode(0o640)).unwrap();
    scratch.precast(&["render", "in", "-o", "out"]).ok();
    scratch.precast(WRITERS[2]).ok();
    std::fs::remove_file(scratch.path("in/gone.yaml")).unwrap();
    add("new");
    scratch
}

fn after(writer: &[&str]) -> Files {
    let scratch = repository();
    scratch.precast(writer).ok();
    scratch.files("")
}

/// The binary under strace, on one thread so that its calls can be counted.
fn traced(scratch: &Scratch, options: &[&str], args: &[&str]) -> Run {
    let mut command = Command::new("strace");
    command.args(["-f", "-qq"]).args(options).arg(BINARY).args(args);
    run(command.current_dir(scratch.path("")).env("RAYON_NUM_THREADS", "1"), "")
}

#[test]
#[ignore = "needs strace"]
fn a_kill_at_any_write_leaves_whole_files_and_the_next_run_converges() {
    for writer in WRITERS {
        let (old, new) = (repository().files(""), after(writer));
        let mut kills = 0;
        for calls in ["openat", "write", "/chmod", "/rename", "/unlink"] {
            for nth in 1.. {
                let scratch = repository();
                let inject = format!("--inject={calls}:signal=KILL:when={nth}");
                if traced(&scratch, &["-o", "/dev/null", &inject], writer).status == 0 {
                    break;
                }
                kills += 1;
                let found = scratch.files("");
                for name in old.keys().chain(new.keys()).filter(|name| !name.ends_with(".precast-index")) {
                    assert!([old.get(name), new.get(name)].contains(&found.get(name)), "{name} after {inject}");
                }
                scratch.precast(writer).ok();
                assert!(scratch.files("") == new, "{writer:?} after {inject}: {:?}", scratch.files("").keys());
                assert!(scratch.path("in/link.yaml").is_symlink());
                assert_eq!(scratch.path("in/a.yaml").metadata().unwrap().permissions().mode() & 0o777, 0o640);
            }
        }
        assert!(kills > 10, "{writer:?} was killed {kills} times");
    }
}

#[test]
#[ignore = "needs user and mount namespaces"]
fn a_full_disk_changes_no_file() {
    // With one page free, the first file fits and the second does not.
    for (writer, free) in [(WRITERS[0], 0), (WRITERS[0], 4096), (WRITERS[1], 0), (WRITERS[1], 4096), (WRITERS[2], 0)] {
        let (scratch, disk) = (repository(), Scratch::new(&[]));
        let script = format!(
            r#"mount -t tmpfs -o size=256k none "$0"; cp -a . "$0/repo"; cd "$0/repo"
            ! cat /dev/zero >../filler 2>/dev/null; truncate -s -{free} ../filler
            "$@" && exit 9; diff -r . "$OLDPWD" >&2
            rm ../filler; "$@" >/dev/null; rm -r "$OLDPWD"/*; cp -a . "$OLDPWD""#
        );
        let mut command = Command::new("unshare");
        command.args(["--map-root-user", "--mount", "bash", "-euc", &script]).arg(disk.path("")).arg(BINARY);
        run(command.args(writer).current_dir(scratch.path("")), "").says("no space left").ok();
        assert!(scratch.files("") == after(writer), "{writer:?}");
    }
}

#[test]
fn a_read_only_file_stops_the_whole_run() {
    for (writer, file) in WRITERS.into_iter().zip(["out/1_configmap_b.yaml", "in/b.yaml", "record.yaml"]) {
        let scratch = repository();
        std::fs::set_permissions(scratch.path(file), PermissionsExt::from_mode(0o444)).unwrap();
        let before = scratch.files("");
        scratch.precast(writer).refuses("read-only");
        assert!(scratch.files("") == before, "{writer:?}");
    }
}

#[test]
fn runs_at_the_same_time_do_not_interleave() {
    let scratch = repository();
    scratch.write("in/many.yaml", (0..200).map(|n| object("ConfigMap", &format!("c{n}"), "---\n")).collect::<String>());
    let start = |args: &[&str]| scratch.command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let rivals = (0..6).map(|run| start(&["render", "in", "-o", "out", "--label", &format!("run=r{run}")]));
    let runs: Vec<_> = rivals.chain((0..3).map(|_| start(WRITERS[2]))).collect();
    runs.into_iter().for_each(|mut run| assert!(run.wait().unwrap().success()));
    let is_current = |run: &usize| {
        scratch.precast(&["render", "in", "-o", "out", "--check", "--label", &format!("run=r{run}")]).status == 0
    };
    assert_eq!((0..6).filter(is_current).count(), 1);
    assert_eq!(scratch.read("record.yaml").matches("rule: owner").count(), 204);
}

#[test]
fn a_source_that_changes_during_the_run_is_not_overwritten() {
    let scratch = repository();
    let repeated = object("ConfigMap", "a", "  name: a\n");
    scratch.write("in/a.yaml", &repeated);
    // The run waits for this lock once it has read its input and warned of the repeated key.
    let lock = std::fs::File::open(scratch.path("")).unwrap();
    lock.lock().unwrap();
    let mut child = scratch.command(WRITERS[1]).stderr(Stdio::piped()).spawn().unwrap();
    let mut stderr = child.stderr.take().unwrap();
    std::io::Read::read_exact(&mut stderr, &mut [0]).unwrap();
    scratch.write("in/b.yaml", object("ConfigMap", "b", "data: {typed: meanwhile}\n"));
    let before = scratch.files("");
    drop(lock);
    assert!(std::io::read_to_string(stderr).unwrap().contains("in/b.yaml changed while precast was running"));
    assert_eq!(child.wait().unwrap().code(), Some(2));
    assert!(scratch.files("") == before);
}

#[test]
fn input_past_a_limit_is_refused_within_a_gibibyte() {
    let laughs: String = (1..12).map(|n| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(10))).collect();
    let copies = vec!["{op: copy, from: /spec, path: /spec/-}"; 60].join(", ");
    let scratch = Scratch::new(&[
        ("flow.yaml", &object("Pod", "a", &format!("spec: {}", "[".repeat(1_000_000)))),
        ("block.yaml", &object("Pod", "a", &format!("spec:\n{}x\n", "- ".repeat(1_000_000)))),
        ("deep.json", &format!("{}1{}", r#"{"a":"#.repeat(100_000), "}".repeat(100_000))),
        ("aliases.yaml", &object("Pod", "a", &format!("a0: &a0 x\n{laughs}"))),
        ("copy/a.yaml", &object("Pod", "a", &format!("spec: [{}]\n", "x".repeat(1000)))),
        ("copy/precast.yaml", &common::config(&format!("patches: [{{json: [{copies}]}}]"))),
    ]);
    std::fs::File::create(scratch.path("large.yaml")).unwrap().set_len(5 << 30).unwrap();
    for (input, refusal) in [
        ("flow.yaml", "nest more than 200 deep"),
        ("block.yaml", "nest more than 200 deep"),
        ("deep.json", "nest more than 200 deep"),
        ("aliases.yaml", "aliases expand this document"),
        ("copy", "too large"),
        ("large.yaml", "larger than 256 MiB"),
        ("- < /dev/zero", "larger than 256 MiB"),
    ] {
        let script = format!("ulimit -v 1048576; exec \"$0\" render {input}");
        let mut command = Command::new("sh");
        command.args(["-c", &script, BINARY]).current_dir(scratch.path("")).env("RAYON_NUM_THREADS", "2");
        run(&mut command, "").refuses(refusal);
    }
}

#[test]
fn output_is_the_same_on_any_threads_locale_time_zone_and_file_order() {
    let mut files: Vec<_> = Scratch::copy_of("examples/platform").files("").into_iter().collect();
    let pod = "  namespace: shop\nspec: {containers: [{name: a, image: 'a:latest'}]}\n";
    files.extend((0..300).map(|n| {
        let initial = ["a", "B", "ä", "_"][n % 4];
        (format!("manifests/{initial}{}/{n}.yaml", n % 7), object("Pod", &format!("p{n}"), pod).into())
    }));
    let mut rng = fastrand::Rng::with_seed(1);
    let outputs = [("1", "C", "UTC"), ("3", "tr_TR.UTF-8", "Pacific/Kiritimati"), ("16", "de_DE", "America/Adak")].map(
        |(threads, locale, zone)| {
            let scratch = Scratch::new(&[]);
            rng.shuffle(&mut files);
            files.iter().for_each(|(name, bytes)| scratch.write(name, bytes));
            let commands: [&[&str]; 4] = [&["render"], &["diff"], &["check", "--format=json"], &["render", "-o=out"]];
            let runs = commands.map(|args| {
                let mut command = scratch.command(args);
                command.arg("--fail-on=never").envs([("RAYON_NUM_THREADS", threads), ("LC_ALL", locale), ("TZ", zone)]);
                let ended = run(&mut command, "").exits(0);
                (ended.stdout, ended.stderr)
            });
            (runs, scratch.files("out"))
        },
    );
    assert!(outputs[0].1.len() > 300 && outputs.iter().all(|output| *output == outputs[0]));
}

#[test]
#[ignore = "needs strace"]
fn no_socket_is_opened() {
    let scratch = Scratch::copy_of("examples");
    let calling = POLICY.replace(
        "validate: {pattern: {data: {owner: '?*'}}}",
        "context: [{name: a, apiCall: {service: {url: 'http://127.0.0.1:1'}}}], validate: {pattern: {data: '{{a}}'}}",
    );
    scratch.write("calling.yaml", calling);
    let log = Scratch::new(&[]);
    let options = ["--trace=%network,execve", "-o", &log.path("calls").display().to_string()].map(String::from);
    for (args, said) in [
        (&["render", "platform", "-o", "out"][..], "wrote"),
        (&["render", "platform", "--policy", "calling.yaml"], "undecided"),
        (&["render", "fleet", "--all-clusters", "-o", "all"], "wrote"),
        (&["test", checkout("examples/policies").to_str().unwrap()], ""),
    ] {
        traced(&scratch, &options.each_ref().map(String::as_str), args).says(said).ok();
        let calls = log.read("calls");
        assert!(calls.lines().count() == 1 && calls.contains("execve"), "{args:?}: {calls}");
    }
}
