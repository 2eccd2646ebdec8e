//! The Pod Security Standards, from each of their four sources.

use std::collections::BTreeMap;

use crate::common::{Scratch, corpus, offline, run};
use crate::support::*;

const HOST: &str = "hostPID: true, containers: [{name: app, image: app}]";

fn kyverno_policy(name: &str, rule: &str) -> String {
    let rules = format!(
        "[{{name: r, match: {{any: [{{resources: {{kinds: [Pod]}}}}]}}, validate: {{podSecurity: {{{rule}}}}}}}]"
    );
    object("kyverno.io/v1", "ClusterPolicy", &format!("name: {name}"), &format!("spec: {{rules: {rules}}}"))
}

#[test]
#[ignore = "needs the corpus"]
fn every_upstream_fixture_gets_its_verdict() {
    let (scratch, mut count) = (Scratch::new(&[]), 0);
    for level in ["baseline", "restricted"] {
        for version in ["v1.24", "v1.29", "v1.34"] {
            for expected in ["pass", "fail"] {
                let folder = corpus(&format!("pss/{level}/{version}/{expected}"));
                let found = results(&scratch, &format!("{} --pod-security {level}:{version}", folder.display()));
                assert_eq!(found.iter().find(|result| result["result"].text() != expected), None);
                count += found.len();
            }
        }
    }
    assert_eq!(count, 398);
}

#[test]
fn versions_add_checks_and_allowances() {
    let container = |fields: &str| format!("containers: [{{name: app, image: app, {fields}}}]");
    let hardened =
        "allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}, seccompProfile: {type: RuntimeDefault}";
    for (spec, level, refused, admitted) in [
        (format!("securityContext: {{sysctls: [{{name: net.ipv4.tcp_rmem}}]}}, {PLAIN}"), "baseline", "1.31", "1.32"),
        (container("securityContext: {seLinuxOptions: {type: container_engine_t}}"), "baseline", "1.30", "1.31"),
        (container("lifecycle: {preStop: {httpGet: {host: h}}}"), "baseline", "1.34", "1.33"),
        (container("securityContext: {procMount: Unmasked}") + ", hostUsers: false", "baseline", "1.34", "latest"),
        (
            container(&format!("securityContext: {{runAsUser: 0, {hardened}}}")) + ", hostUsers: false",
            "restricted",
            "1.34",
            "1.35",
        ),
        (container("securityContext: {runAsNonRoot: true}") + ", os: {name: windows}", "restricted", "1.24", "1.25"),
        (container("securityContext: {runAsNonRoot: true}"), "restricted", "1.8", "v1.7"),
    ] {
        let scratch = repository(&[deployment("shop", "web", &spec)]);
        precast(&scratch, &format!("check --pod-security {level}:{refused}")).exits(1);
        precast(&scratch, &format!("check --pod-security {level}:{admitted}")).exits(0);
    }
    precast(&repository(&[deployment("shop", "web", PLAIN)]), "check --pod-security strict")
        .refuses("privileged, baseline or restricted");
}

#[test]
fn namespace_labels_block_or_warn() {
    let labels =
        [("enforce", "baseline"), ("enforce-version", "v1.29"), ("warn", "restricted"), ("audit", "restricted")];
    let scratch = repository(&[
        labelled_namespace("shop", &labels),
        deployment("shop", "web", PLAIN),
        deployment("ops", "agent", HOST),
    ]);
    assert_eq!(
        verdicts(&scratch, ""),
        ["web fail PodSecurity restricted:latest", "web pass PodSecurity baseline:v1.29"]
    );
    precast(&scratch, "render").exits(0).says("allowPrivilegeEscalation must be false");
    scratch.write("host.yaml", deployment("shop", "host", HOST));
    precast(&scratch, "render").exits(1).says("spec.hostPID must not be true");
    precast(&scratch, "check --kube-version 1.21").exits(0);
    for label in [("enforce", "strict"), ("warn-version", "'1.29'")] {
        precast(&repository(&[labelled_namespace("shop", &[label])]), "render").refuses("is not a Pod Security");
    }
}

#[test]
fn a_server_takes_a_newer_version_for_its_own() {
    let probe = "containers: [{name: app, image: app, livenessProbe: {tcpSocket: {host: h}}}]";
    let scratch = repository(&[
        labelled_namespace("shop", &[("enforce", "baseline"), ("enforce-version", "v1.34")]),
        deployment("shop", "web", probe),
    ]);
    precast(&scratch, "check --kube-version 1.34").exits(1);
    precast(&scratch, "check --kube-version 1.30").exits(0);
}

fn admission_cluster(template: &str) -> String {
    rancher("Cluster", "prod", &format!("spec: {{defaultPodSecurityAdmissionConfigurationTemplateName: {template}}}"))
}

#[test]
fn an_admission_template_gives_defaults_exemptions_and_a_file() {
    let configuration = "defaults: {enforce: baseline, enforce-version: v1.25}, exemptions: {namespaces: [ops], runtimeClasses: [kata]}";
    let scratch = repository(&[
        rancher(
            "PodSecurityAdmissionConfigurationTemplate",
            "own",
            &format!("description: d, configuration: {{{configuration}}}"),
        ),
        admission_cluster("own"),
        labelled_namespace("shop", &[])
            + &deployment("shop", "a", HOST)
            + &deployment("shop", "b", &format!("runtimeClassName: kata, {HOST}")),
        labelled_namespace("lab", &[("enforce", "privileged")])
            + &deployment("lab", "c", HOST)
            + &deployment("ops", "d", HOST),
    ]);
    let expected = ["a fail", "b skip", "d skip"].map(|start| format!("{start} PodSecurity baseline:v1.25"));
    assert_eq!(verdicts(&scratch, ""), expected);
    assert!(!precast(&scratch, "render --cluster prod --fail-on never").ok().contains("AdmissionConfiguration"));
    for (version, api) in [("1.24", "v1beta1"), ("1.25", "v1")] {
        precast(&scratch, &format!("render -o out --fail-on never --kube-version {version}")).ok();
        let expected = format!(
            "{{apiVersion: apiserver.config.k8s.io/v1, kind: AdmissionConfiguration, plugins: [{{name: PodSecurity, configuration: {{
              apiVersion: pod-security.admission.config.k8s.io/{api}, kind: PodSecurityConfiguration,
              defaults: {{enforce: baseline, enforce-version: v1.25, audit: privileged, audit-version: latest, warn: privileged, warn-version: latest}},
              exemptions: {{usernames: [], runtimeClasses: [kata], namespaces: [ops]}}}}}}]}}"
        );
        assert_eq!(yaml(&scratch.read("out/pod-security-admission.conf")), yaml(&expected));
    }
}

#[test]
fn built_in_admission_templates_need_no_object_and_bad_ones_are_refused() {
    let workloads =
        labelled_namespace("shop", &[]) + &deployment("shop", "web", PLAIN) + &deployment("kube-system", "dns", HOST);
    let scratch = repository(&[admission_cluster("rancher-restricted"), workloads.clone()]);
    assert_eq!(
        verdicts(&scratch, ""),
        ["dns skip PodSecurity restricted:latest", "web fail PodSecurity restricted:latest"]
    );
    precast(&scratch, "render --kube-version 1.22").refuses("no Pod Security admission");
    precast(&repository(&[admission_cluster("rancher-privileged"), workloads]), "check").exits(0);
    for configuration in [
        "defaults: {warn: strict}",
        "defaults: {audit-version: '1.25'}",
        "exemptions: {namespaces: [a, a]}",
        "default: {}",
    ] {
        let own =
            rancher("PodSecurityAdmissionConfigurationTemplate", "own", &format!("configuration: {{{configuration}}}"));
        precast(&repository(&[own, admission_cluster("own")]), "render").refuses("all.yaml:3");
    }
}

#[test]
fn kyverno_excludes_by_control_image_field_and_value() {
    let adding = |image: &str, name: &str| {
        format!("containers: [{{name: app, image: {image}, securityContext: {{capabilities: {{add: [{name}]}}}}}}]")
    };
    let scratch = repository(&[
        deployment("shop", "a", &adding("proxy", "NET_ADMIN")),
        deployment("shop", "b", &adding("proxy", "SYS_ADMIN")),
        deployment("shop", "c", &adding("app", "NET_ADMIN")),
        deployment("shop", "d", HOST),
    ]);
    let field = "restrictedField: 'spec.containers[*].securityContext.capabilities.add'";
    let exclude = format!(
        "[{{controlName: Capabilities, images: ['prox*'], {field}, values: [NET_*]}}, {{controlName: Host Namespaces}}]"
    );
    scratch.write("given.yaml", kyverno_policy("p", &format!("level: baseline, version: latest, exclude: {exclude}")));
    assert_eq!(
        verdicts(&scratch, "all.yaml --policy given.yaml"),
        ["a pass", "b fail", "c fail", "d pass"].map(|it| format!("{it} p autogen-r"))
    );
}

/// Controls, each with a field and the values that some of the upstream fixtures have there.
const EXCLUSIONS: [(&str, &str, &str); 22] = [
    ("Host Namespaces", "spec.hostPID", "'true'"),
    ("Privileged Containers", "spec.initContainers[*].securityContext.privileged", "'true'"),
    ("HostProcess", "spec.securityContext.windowsOptions.hostProcess", "'true'"),
    ("Capabilities", "spec.containers[*].securityContext.capabilities.add", "NET_RAW, CHOWN"),
    ("Capabilities", "spec.containers[*].securityContext.capabilities.drop", "ALL"),
    ("HostPath Volumes", "spec.volumes[*].hostPath", "/a"),
    ("Host Ports", "spec.containers[*].ports[*].hostPort", "'12345'"),
    ("AppArmor", "metadata.annotations[container.apparmor.security.beta.kubernetes.io/container*]", "unconfined"),
    ("SELinux", "spec.securityContext.seLinuxOptions.type", "somevalue"),
    ("SELinux", "spec.containers[*].securityContext.seLinuxOptions.type", "other"),
    ("/proc Mount Type", "spec.containers[*].securityContext.procMount", "Unmasked"),
    ("Seccomp", "spec.securityContext.seccompProfile.type", "Unconfined"),
    ("Seccomp", "spec.containers[*].securityContext.seccompProfile.type", "Unconfined"),
    ("Sysctls", "spec.securityContext.sysctls[*].name", "'other*'"),
    ("Volume Types", "spec.volumes[*].nfs", "x"),
    ("Volume Types", "spec.volumes[*].cephfs", "x"),
    ("Privilege Escalation", "spec.containers[*].securityContext.allowPrivilegeEscalation", "'true'"),
    ("Privilege Escalation", "spec.initContainers[*].securityContext.allowPrivilegeEscalation", "nil"),
    ("Running as Non-root", "spec.securityContext.runAsNonRoot", "'false'"),
    ("Running as Non-root", "spec.containers[*].securityContext.runAsNonRoot", "'false'"),
    ("Running as Non-root user", "spec.securityContext.runAsUser", "'0'"),
    ("Running as Non-root user", "spec.containers[*].securityContext.runAsUser", "'1'"),
];

#[test]
#[ignore = "needs the corpus and kyverno"]
fn exclusions_agree_with_the_kyverno_cli() {
    let mut rules = Vec::from(
        ["baseline, version: v1.24", "baseline, version: v1.29", "restricted, version: v1.29", "restricted"]
            .map(String::from),
    );
    for (control, field, values) in EXCLUSIONS {
        let level = if control.starts_with("Host") { "baseline" } else { "restricted" };
        let images = if field.contains("ontainers[") { "images: ['*pause*']" } else { "" };
        for narrowing in [String::new(), format!("restrictedField: '{field}', values: [{values}], ")] {
            rules.push(format!(
                "{level}, version: latest, exclude: [{{controlName: '{control}', {narrowing}{images}}}]"
            ));
        }
    }
    let policies =
        rules.iter().enumerate().map(|(index, rule)| kyverno_policy(&format!("p{index}"), &format!("level: {rule}")));
    let files = ["pass", "fail"]
        .into_iter()
        .flat_map(|end| std::fs::read_dir(corpus(&format!("pss/restricted/v1.34/{end}"))).unwrap());
    let pods = files.map(|file| format!("---\n{}", std::fs::read_to_string(file.unwrap().path()).unwrap()));
    let renamed = pods.enumerate().map(|(index, pod)| pod.replacen("\n  name: ", &format!("\n  name: n{index}-"), 1));
    let scratch =
        Scratch::new(&[("policies.yaml", &policies.collect::<String>()), ("pods.yaml", &renamed.collect::<String>())]);

    let arguments = ["apply", "policies.yaml", "--resource", "pods.yaml", "--policy-report", "--output-format", "json"];
    let report = run(offline("kyverno").args(arguments).current_dir(scratch.path("")), "").stdout;
    let table = |results: &[precast::yaml::Value]| -> BTreeMap<_, _> {
        let name =
            |it: &precast::yaml::Value| [it["resource"]["name"].text(), it["resources"][0]["name"].text()].concat();
        results
            .iter()
            .map(|it| {
                (
                    (rules[it["policy"].text()[1..].parse::<usize>().unwrap()].clone(), name(it)),
                    it["result"].text().to_owned(),
                )
            })
            .collect()
    };
    let real = table(yaml(report.lines().find(|line| line.starts_with('{')).expect(&report))["results"].items());
    let own = table(&results(&scratch, "pods.yaml --policy policies.yaml"));
    assert_eq!(own.len(), real.len());
    // The CLI sees no API defaults: neither a volume's `emptyDir`, nor the field that an AppArmor annotation gives.
    let needs_defaults = |(rule, pod): &(String, String)| {
        pod.ends_with("restrictedvolumes0") || rule.contains("AppArmor") && pod.contains("apparmorprofile")
    };
    assert_eq!(
        real.iter().filter(|(case, result)| own[*case] != **result && !needs_defaults(case)).collect::<Vec<_>>(),
        []
    );
}
