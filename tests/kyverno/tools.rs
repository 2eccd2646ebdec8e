//! Runs the same policies on the same objects through precast and through the real Kyverno CLI.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::common::{self, Scratch};

/// The result and message for each `POLICY/RULE KIND/NAME`.
pub type Results = BTreeMap<String, (String, String)>;

pub fn parse(text: &str) -> Vec<Value> {
    common::documents(text).iter().map(precast::yaml::Value::to_json).collect()
}

pub fn stream(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).collect()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A ClusterPolicy with one rule, for objects made by [`widget`].
pub fn policy(name: &str, mut rule: Value) -> Value {
    rule["name"] = "rule".into();
    rule["match"] = json!({"any": [{"resources": {"kinds": ["Widget"]}}]});
    let spec = json!({"background": false, "rules": [rule]});
    json!({"apiVersion": "kyverno.io/v1", "kind": "ClusterPolicy", "metadata": {"name": name}, "spec": spec})
}

pub fn widget(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": name, "namespace": "shop"}, "spec": spec})
}

/// Policies and objects, with the side files that both tools read.
pub struct Trial {
    scratch: Scratch,
    flags: Vec<&'static str>,
}

impl Trial {
    pub fn new(documents: &[Value]) -> Self {
        let file_of = |document: &Value| match text(&document["kind"]) {
            "ClusterPolicy" | "Policy" => "policies.yaml",
            "PolicyException" => "exceptions.yaml",
            "Values" => "values.yaml",
            "UserInfo" => "user.yaml",
            _ => "objects.yaml",
        };
        let mut files = BTreeMap::<_, Vec<_>>::new();
        documents.iter().for_each(|document| files.entry(file_of(document)).or_default().push(document.clone()));
        let scratch = Scratch::new(&[]);
        files.iter().for_each(|(name, documents)| scratch.write(name, stream(documents)));
        let flags = [["--exception", "exceptions.yaml"], ["--values-file", "values.yaml"], ["--userinfo", "user.yaml"]];
        Self { scratch, flags: flags.into_iter().filter(|[_, file]| files.contains_key(file)).flatten().collect() }
    }

    fn precast(&self, args: &[&str]) -> common::Run {
        self.scratch.precast(&[args, &["objects.yaml", "--policy", "policies.yaml"], &self.flags].concat())
    }

    pub fn ours(&self) -> Results {
        let run = self.precast(&["check", "--format", "json"]);
        let report: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{}", run.stderr));
        results(&report, |result| &result["resource"])
    }

    /// Asserts that `precast test`, which sees objects as the CLI does, gives each of `expected`.
    pub fn assert_suite_passes(&self, expected: &Results) {
        let entry = |(key, (result, _)): (&String, &(String, String))| {
            let [policy, rule, kind, name] = key.splitn(4, ['/', ' ']).collect::<Vec<_>>()[..] else { panic!("{key}") };
            json!({"policy": policy, "rule": rule, "kind": kind, "resources": [name], "result": result})
        };
        let suite = json!({
            "apiVersion": "cli.kyverno.io/v1alpha1", "kind": "Test", "metadata": {"name": "trial"},
            "policies": ["policies.yaml"], "resources": ["objects.yaml"],
            "results": Vec::from_iter(expected.iter().map(entry)),
        });
        self.scratch.write("kyverno-test.yaml", format!("{suite:#}"));
        assert!(self.scratch.precast(&["test"]).ok().contains(&format!("results: {} as expected", expected.len())));
    }

    pub fn our_objects(&self) -> Vec<Value> {
        parse(&self.precast(&["render", "--fail-on", "never"]).ok())
    }

    /// The real CLI is slow, so its answers are kept beside the build, by version and input.
    fn kyverno(&self, args: &[&str], answer: impl FnOnce(String) -> String) -> String {
        static VERSION: LazyLock<String> =
            LazyLock::new(|| common::run(common::offline("kyverno").arg("version"), "").ok());
        assert!(VERSION.contains("1.17.1"), "this suite needs kyverno 1.17.1, not {}", *VERSION);
        let mut hasher = DefaultHasher::new();
        (args, self.scratch.files("")).hash(&mut hasher);
        let kept = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("kyverno-{:x}", hasher.finish()));
        std::fs::read_to_string(&kept).unwrap_or_else(|_| {
            let mut command = common::offline("kyverno");
            command
                .args(["apply", "policies.yaml", "-r", "objects.yaml", "--continue-on-fail"])
                .args(&self.flags)
                .args(args);
            let run = common::run(command.current_dir(self.scratch.path("")), "");
            assert!(run.status <= 1, "{}", run.stderr);
            let answer = answer(run.stdout);
            std::fs::write(&kept, &answer).unwrap();
            answer
        })
    }

    pub fn theirs(&self) -> Results {
        let reports = self.kyverno(&["--policy-report", "--output-format", "json"], |stdout| stdout);
        let reports = reports.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        reports.flat_map(|report| results(&report, |result| &result["resources"][0])).collect()
    }

    /// The objects as the last policy left them, and those generated.
    pub fn their_objects(&self) -> Vec<Value> {
        let written = |_| {
            self.scratch.files("out").into_values().map(|file| String::from_utf8(file).unwrap() + "\n---\n").collect()
        };
        parse(&self.kyverno(&["--output", "out"], written))
    }
}

fn results(report: &Value, resource: fn(&Value) -> &Value) -> Results {
    let entry = |result: &Value| {
        let [policy, rule, outcome, message] = ["policy", "rule", "result", "message"].map(|key| text(&result[key]));
        let [kind, name] = ["kind", "name"].map(|key| text(&resource(result)[key]));
        (format!("{policy}/{rule} {kind}/{name}"), (outcome.into(), message.into()))
    };
    report["results"].as_array().into_iter().flatten().map(entry).collect()
}

/// Asserts the same verdicts, and at least `fewest` of them, but where `is_excused(key, ours, theirs)`.
#[track_caller]
pub fn assert_agree(ours: &Results, theirs: &Results, fewest: usize, is_excused: impl Fn(&str, &str, &str) -> bool) {
    let nothing = ("none".into(), String::new());
    let keys: std::collections::BTreeSet<_> = ours.keys().chain(theirs.keys()).collect();
    let pairs = keys.iter().map(|key| (key, ours.get(*key).unwrap_or(&nothing), theirs.get(*key).unwrap_or(&nothing)));
    let (same, different): (Vec<_>, Vec<_>) = pairs.partition(|(_, ours, theirs)| ours.0 == theirs.0);
    let unexcused = different.iter().filter(|(key, ours, theirs)| !is_excused(key, &ours.0, &theirs.0));
    let report: String =
        unexcused.map(|(key, ours, theirs)| format!("{key}: ours {ours:?}, theirs {theirs:?}\n")).collect();
    assert!(report.is_empty(), "{} verdicts differ:\n{report}", report.lines().count());
    println!("{} verdicts agree, and {} differ on purpose", same.len(), different.len());
    assert!(same.len() >= fewest, "only {} verdicts were compared", same.len());
}
