//! Small manifests to build inputs from, and ways to read precast's answers.

use precast::yaml::Value;

use crate::common::{Run, Scratch, documents};

/// The four rules that every policy must state.
pub const ANY_IDS: &str = "seLinux: {rule: RunAsAny}, runAsUser: {rule: RunAsAny}, fsGroup: {rule: RunAsAny}, supplementalGroups: {rule: RunAsAny}";

pub const PLAIN: &str = "containers: [{name: app, image: app}]";
pub const PRIVILEGED: &str = "containers: [{name: app, image: app, securityContext: {privileged: true}}]";

/// A document. `metadata` and `body` are the insides of flow mappings.
pub fn object(api_version: &str, kind: &str, metadata: &str, body: &str) -> String {
    format!("---\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{{metadata}}},\n {body}}}\n")
}

pub fn rancher(kind: &str, name: &str, body: &str) -> String {
    object("management.cattle.io/v3", kind, &format!("name: {name}"), body)
}

pub fn cluster(name: &str, template: &str) -> String {
    rancher("Cluster", name, &format!("spec: {{defaultPodSecurityPolicyTemplateName: '{template}'}}"))
}

pub fn template(name: &str, fields: &str) -> String {
    rancher("PodSecurityPolicyTemplate", name, &format!("spec: {{{ANY_IDS}, volumes: ['*'], {fields}}}"))
}

pub fn policy(name: &str, fields: &str) -> String {
    let spec = format!("spec: {{{ANY_IDS}, volumes: ['*'], {fields}}}");
    object("policy/v1beta1", "PodSecurityPolicy", &format!("name: {name}"), &spec)
}

pub fn binding(project: &str, template: &str) -> String {
    let body = format!("podSecurityPolicyTemplateId: '{template}', targetProjectId: '{project}'");
    rancher("PodSecurityPolicyTemplateProjectBinding", &format!("{}-{template}", project.replace(':', "-")), &body)
}

pub fn namespace(name: &str, project: &str) -> String {
    object("v1", "Namespace", &format!("name: {name}, annotations: {{field.cattle.io/projectId: '{project}'}}"), "")
}

pub fn labelled_namespace(name: &str, labels: &[(&str, &str)]) -> String {
    let labels: Vec<_> =
        labels.iter().map(|(key, value)| format!("pod-security.kubernetes.io/{key}: {value}")).collect();
    object("v1", "Namespace", &format!("name: {name}, labels: {{{}}}", labels.join(", ")), "")
}

pub fn deployment(namespace: &str, name: &str, pod_spec: &str) -> String {
    let template = format!("template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{{pod_spec}}}}}");
    let spec = format!("spec: {{selector: {{matchLabels: {{app: {name}}}}}, {template}}}");
    object("apps/v1", "Deployment", &format!("name: {name}, namespace: {namespace}"), &spec)
}

pub fn repository(manifests: &[String]) -> Scratch {
    Scratch::new(&[("all.yaml", &manifests.concat())])
}

/// Writes a config whose `spec` holds `entries`.
pub fn configure(scratch: &Scratch, entries: &str) {
    scratch.write(
        "precast.yaml",
        format!("apiVersion: precast/v1\nkind: Render\nmetadata: {{name: test}}\nspec: {{{entries}}}\n"),
    );
}

/// Runs a command line whose words hold no blanks.
#[track_caller]
pub fn precast(scratch: &Scratch, line: &str) -> Run {
    scratch.precast(&line.split_whitespace().collect::<Vec<_>>())
}

#[track_caller]
pub fn render(scratch: &Scratch, flags: &str) -> Vec<Value> {
    documents(&precast(scratch, &format!("render {flags}")).ok())
}

#[track_caller]
pub fn results(scratch: &Scratch, arguments: &str) -> Vec<Value> {
    let run = precast(scratch, &format!("check --format json {arguments}"));
    assert!(run.status < 2, "{}", run.stderr);
    yaml(&run.stdout)["results"].items().to_vec()
}

/// Each result as `RESOURCE RESULT POLICY RULE`, sorted.
#[track_caller]
pub fn verdicts(scratch: &Scratch, arguments: &str) -> Vec<String> {
    let line =
        |it: &Value| [&it["resource"]["name"], &it["result"], &it["policy"], &it["rule"]].map(Value::text).join(" ");
    let mut lines: Vec<_> = results(scratch, arguments).iter().map(|it| line(it).trim_end().to_owned()).collect();
    lines.sort();
    lines
}

#[track_caller]
pub fn yaml(text: &str) -> Value {
    documents(text).remove(0)
}

pub fn name_of(object: &Value) -> &str {
    object["metadata"]["name"].text()
}

pub fn names<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a str> {
    objects.iter().filter(|object| object["kind"].text() == kind).map(name_of).collect()
}

#[track_caller]
pub fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let found = objects.iter().find(|object| object["kind"].text() == kind && name_of(object) == name);
    found.unwrap_or_else(|| panic!("no {kind} {name} among {:?}", names(objects, kind)))
}

pub fn stream<'a>(objects: impl IntoIterator<Item = &'a Value>) -> String {
    objects.into_iter().map(|object| format!("---\n{object}\n")).collect()
}
