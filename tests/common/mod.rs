//! What the integration tests share: scratch repositories, the binary, the corpus and real tools.
#![allow(dead_code, reason = "each test binary uses its own part")]

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use precast::yaml::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_precast");

/// A path in the checkout.
pub fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A path in the reference corpus, which lies in `../shared/corpus` or under `$PRECAST_SHARED`.
pub fn corpus(path: &str) -> PathBuf {
    let shared = std::env::var_os("PRECAST_SHARED").map_or_else(|| checkout("../shared"), PathBuf::from);
    let path = shared.join("corpus").join(path);
    path.canonicalize().unwrap_or_else(|error| panic!("this suite needs {}: {error}", path.display()))
}

/// How a program ended.
#[derive(Debug)]
pub struct Run {
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    /// Asserts the exit status.
    #[track_caller]
    pub fn exits(self, status: i32) -> Self {
        assert_eq!(
            self.status,
            status,
            "stderr:\n{}\nstdout:\n{}",
            self.stderr,
            &self.stdout[..self.stdout.floor_char_boundary(4000)]
        );
        self
    }

    /// Asserts success, and gives standard output.
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout
    }

    /// Asserts that standard error holds `text`.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(self.stderr.contains(text), "no `{text}` in:\n{}", self.stderr);
        self
    }

    /// Asserts exit status 2, nothing on standard output, and `text` on standard error.
    #[track_caller]
    pub fn refuses(self, text: &str) -> Self {
        assert_eq!(self.stdout, "");
        self.exits(2).says(text)
    }
}

/// Runs `command` with `stdin`. A missing program fails the test.
#[track_caller]
pub fn run(command: &mut Command, stdin: impl AsRef<[u8]>) -> Run {
    let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
    let mut child = spawned.unwrap_or_else(|error| panic!("this suite needs {:?}: {error}", command.get_program()));
    let (mut pipe, input) = (child.stdin.take().unwrap(), stdin.as_ref().to_vec());
    let feeder = std::thread::spawn(move || drop(pipe.write_all(&input)));
    let output = child.wait_with_output().unwrap();
    feeder.join().unwrap();
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
    Run { status: output.status.code().unwrap_or(-1), stdout: text(&output.stdout), stderr: text(&output.stderr) }
}

/// A real tool from `PATH`, with no network. precast is on its `PATH`.
pub fn offline(program: &str) -> Command {
    let mut command = Command::new("unshare");
    command.args(["--map-root-user", "--net", program]).env("PATH", path_with_precast());
    command
}

/// `bash -euc SCRIPT` beside a throwaway API server. `kubectl` and precast are on its `PATH`.
pub fn with_apiserver(version: &str, script: &str) -> Command {
    let mut command = Command::new(checkout("tools/with-apiserver"));
    command.args([version, "--", "bash", "-euo", "pipefail", "-c", script]).env("PATH", path_with_precast());
    command
}

pub fn path_with_precast() -> std::ffi::OsString {
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let own = Path::new(BINARY).parent().unwrap().to_owned();
    std::env::join_paths(std::iter::once(own).chain(std::env::split_paths(&inherited))).unwrap()
}

/// The documents of a YAML or JSON text, without the empty ones.
#[track_caller]
pub fn documents(text: &str) -> Vec<Value> {
    let mut diagnostics = Vec::new();
    let read = precast::yaml::read(&precast::Source::new("text", text).into(), &mut diagnostics);
    assert!(!diagnostics.iter().any(precast::Diagnostic::is_error), "{diagnostics:?}\n{text}");
    read.iter().map(|document| document.value().clone()).filter(|value| !value.is_null()).collect()
}

/// A temporary folder.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let scratch = Self(tempfile::Builder::new().prefix("precast-").tempdir().unwrap());
        files.iter().for_each(|(name, text)| scratch.write(name, text));
        scratch
    }

    /// A copy of a folder of the checkout.
    pub fn copy_of(folder: &str) -> Self {
        let scratch = Self::new(&[]);
        run(Command::new("cp").arg("-R").arg(checkout(folder).join(".")).arg(scratch.path("")), "").ok();
        scratch
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|error| panic!("{name}: {error}"))
    }

    /// Every file below `folder`, by relative path, with its bytes.
    pub fn files(&self, folder: &str) -> std::collections::BTreeMap<String, Vec<u8>> {
        let root = self.path(folder);
        let files = walkdir::WalkDir::new(&root).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let name = |path: &Path| path.strip_prefix(&root).unwrap().to_string_lossy().into_owned();
        files.map(|entry| (name(entry.path()), std::fs::read(entry.path()).unwrap())).collect()
    }

    /// The binary, ready to run in this folder at a fixed time.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        command.args(args).current_dir(self.0.path()).env("SOURCE_DATE_EPOCH", "1800000000").env_remove("PRE_COMMIT");
        command
    }

    #[track_caller]
    pub fn precast(&self, args: &[&str]) -> Run {
        run(&mut self.command(args), "")
    }

    #[track_caller]
    pub fn precast_with_stdin(&self, args: &[&str], stdin: impl AsRef<[u8]>) -> Run {
        run(&mut self.command(args), stdin)
    }
}

/// A `v1` object. `rest` follows the line of its name.
pub fn object(kind: &str, name: &str, rest: &str) -> String {
    format!("apiVersion: v1\nkind: {kind}\nmetadata:\n  name: {name}\n{rest}")
}

/// A `precast.yaml` whose `spec` starts on line 5.
pub fn config(spec: &str) -> String {
    let spec: String = spec.lines().map(|line| format!("  {line}\n")).collect();
    format!("apiVersion: precast/v1\nkind: Render\nmetadata: {{name: test}}\nspec:\n{spec}")
}
