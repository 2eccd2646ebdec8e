//! The recorded cases that both precast and the real tools are held to.

use std::collections::BTreeMap;

use precast::yaml::{Value, to_yaml};
use serde_json::json;

use crate::common::{Scratch, checkout, documents};

/// What happens to each object, by name: `admitted`, or the message that denies it.
pub type Answers = BTreeMap<String, String>;

pub const ADMITTED: &str = "admitted";

pub struct Scenario {
    /// Policies, bindings and whatever they read.
    pub setup: Vec<Value>,
    pub subjects: Vec<Value>,
    pub recorded: Answers,
    /// What each name stands for, where it does not say so itself.
    pub titles: Answers,
}

pub fn fixture(name: &str) -> String {
    std::fs::read_to_string(checkout("tests/cel/cases").join(name)).unwrap()
}

/// The lines of a file that come in pairs: a question, and its answer after `=>`.
fn pairs(name: &str) -> Vec<(String, String)> {
    let text = fixture(name);
    let lines: Vec<_> = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    lines.chunks(2).map(|pair| (pair[0].into(), pair[1].strip_prefix("  => ").unwrap().into())).collect()
}

pub fn stream(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{}", to_yaml(object))).collect()
}

impl Scenario {
    /// `NAME.yaml`, whose subjects are the objects that `NAME.txt` names.
    pub fn named(name: &str) -> Self {
        let recorded: Answers = pairs(&format!("{name}.txt")).into_iter().collect();
        let all = documents(&fixture(&format!("{name}.yaml"))).into_iter();
        let (subjects, setup): (Vec<_>, _) = all.partition(|it| recorded.contains_key(it["metadata"]["name"].text()));
        assert_eq!(subjects.len(), recorded.len());
        Self { setup, subjects, recorded, titles: Answers::new() }
    }

    /// For each expression in `NAME.txt`, a pod and a policy that denies it with the expression's value.
    pub fn of_expressions(name: &str) -> Self {
        let mut setup = documents(&fixture("subject.yaml"));
        let pod = setup.remove(0).to_json();
        let mut scenario = Self { setup, subjects: Vec::new(), recorded: Answers::new(), titles: Answers::new() };
        for (number, (expression, answer)) in pairs(&format!("{name}.txt")).into_iter().enumerate() {
            let case = format!("case-{number}");
            let rule = json!({
                "apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"], "operations": ["CREATE"],
                "resourceNames": [case],
            });
            let spec = json!({
                "matchConstraints": {"resourceRules": [rule]},
                "variables": [{"name": "it", "expression": format!("[dyn({expression})]")}],
                "validations": [
                    {"expression": "variables.it.size() == 0", "messageExpression": "'%s'.format([variables.it])"},
                ],
            });
            let object = |api_version: &str, kind: &str, spec| {
                Value::from(json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": case}, "spec": spec}))
            };
            if name == "kyverno" {
                scenario.setup.push(object("policies.kyverno.io/v1", "ValidatingPolicy", spec));
            } else {
                let binding = json!({"policyName": case, "validationActions": ["Deny"]});
                scenario.setup.push(object("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy", spec));
                scenario.setup.push(object(
                    "admissionregistration.k8s.io/v1",
                    "ValidatingAdmissionPolicyBinding",
                    binding,
                ));
            }
            let mut subject = pod.clone();
            subject["metadata"]["name"] = case.as_str().into();
            scenario.subjects.push(subject.into());
            scenario.recorded.insert(case.clone(), answer);
            scenario.titles.insert(case, expression);
        }
        scenario
    }

    pub fn files(&self) -> Scratch {
        Scratch::new(&[("setup.yaml", &stream(&self.setup)), ("subjects.yaml", &stream(&self.subjects))])
    }

    /// Asserts that `denials`, by name, are the recorded ones.
    #[track_caller]
    pub fn expect(&self, denials: &Answers) {
        let differs = |(name, recorded): (&String, &String)| {
            let answer = denials.get(name).map_or(ADMITTED.into(), |message| essence(message));
            let title = self.titles.get(name).unwrap_or(name);
            (answer != *recorded).then(|| format!("{title}\n  => {answer}\n  recorded: {recorded}\n"))
        };
        let differences: String = self.recorded.iter().filter_map(differs).collect();
        assert!(differences.is_empty(), "\n{differences}");
    }
}

/// A message without the harness's own wording, and without what a server picks at random.
fn essence(message: &str) -> String {
    const TOKEN: &str = "kube-api-access-";
    let lead =
        "expression 'variables.it.size() == 0' resulted in error: composited variable \"it\" fails to evaluate: ";
    let message = message.replace(lead, "error: ");
    let mut pieces = message.split(TOKEN);
    let first = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(first, |text, piece| format!("{text}{TOKEN}xxxxx{}", &piece[5..]))
}
