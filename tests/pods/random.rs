//! Seeded policies and pods, for combinations that the recorded ones lack.

use fastrand::Rng;
use precast::yaml::Value;

use crate::cases::Cases;
use crate::support::{name_of, object, yaml};

/// A row is a key and its choices, parted by `|`. The first choice is the likeliest, and an empty one leaves the key out.
type Table = [(&'static str, &'static str)];

const GROUPS: &str = "{rule: RunAsAny}|{rule: MustRunAs, ranges: [{min: 9, max: 9}, {min: 1, max: 5}]}|{rule: MayRunAs, ranges: [{min: 0, max: 3}]}";

const POLICY: &Table = &[
    ("privileged", "true|"),
    ("hostNetwork", "true|false"),
    ("hostPID", "true|"),
    ("hostIPC", "true|"),
    ("hostPorts", "[{min: 0, max: 65535}]||[{min: 80, max: 80}, {min: 8000, max: 9000}]"),
    ("allowedCapabilities", "[NET_ADMIN, CAP_SYS_ADMIN, CHOWN]||[CHOWN]"),
    ("defaultAddCapabilities", "|[KILL]|[SETUID, KILL]"),
    ("requiredDropCapabilities", "|[ALL]|[NET_RAW, MKNOD]"),
    ("volumes", "['*']|[secret, hostPath, emptyDir]|[projected, csi, flexVolume, cephFS]|[configMap, hostPath]"),
    (
        "allowedHostPaths",
        "|[{pathPrefix: /var/, readOnly: true}, {pathPrefix: /var/log}]|[{pathPrefix: /, readOnly: true}]|[{pathPrefix: \"/it's\"}]",
    ),
    ("allowedCSIDrivers", "|[{name: a.example.com}]"),
    ("allowedFlexVolumes", "|[{driver: a/b}]"),
    (
        "seLinux",
        "{rule: RunAsAny}|{rule: MustRunAs, seLinuxOptions: {level: 's0:c1,c2'}}|{rule: MustRunAs, seLinuxOptions: {type: container_t}}",
    ),
    (
        "runAsUser",
        "{rule: RunAsAny}|{rule: MustRunAsNonRoot}|{rule: MustRunAs, ranges: [{min: 3, max: 9}, {min: 0, max: 0}]}",
    ),
    ("runAsGroup", GROUPS),
    ("fsGroup", GROUPS),
    ("supplementalGroups", GROUPS),
    ("readOnlyRootFilesystem", "|true"),
    ("allowPrivilegeEscalation", "|false|true"),
    ("defaultAllowPrivilegeEscalation", "|false"),
    ("allowedUnsafeSysctls", "|[kernel.msg*]|[net.core.somaxconn]"),
    ("forbiddenSysctls", "|[net.ipv4.*]|[kernel.shm_rmid_forced]"),
    ("allowedProcMountTypes", "|[Default]|[Default, Unmasked]"),
    (
        "runtimeClass",
        "|{allowedRuntimeClassNames: [kata]}|{allowedRuntimeClassNames: ['*'], defaultRuntimeClassName: runc}",
    ),
];

const POLICY_ANNOTATIONS: &Table = &[
    (
        "seccomp.security.alpha.kubernetes.io/allowedProfileNames",
        "'*'||''|docker/default|'localhost/p,unconfined'|'unconfined,*'",
    ),
    ("seccomp.security.alpha.kubernetes.io/defaultProfileName", "|runtime/default|localhost/p|unconfined"),
    ("apparmor.security.beta.kubernetes.io/allowedProfileNames", "|'runtime/default,localhost/p'|'unconfined,'"),
    ("apparmor.security.beta.kubernetes.io/defaultProfileName", "|runtime/default|unconfined"),
];

/// Fields of which many values are invalid, alone or beside another.
const DOUBTFUL: &Table = &[
    ("allowedCapabilities", "['*']|[ALL]|[NET_RAW]|CHOWN"),
    ("defaultAddCapabilities", "[ALL]|[MKNOD]|['*']"),
    ("defaultAllowPrivilegeEscalation", "true|'true'"),
    ("volumes", "[cephfs]|[none]|[image]|['*', secret]|[storageos, scaleIO, ephemeral, portworxVolume]|'*'"),
    ("hostPorts", "[{min: 9, max: 1}]|[{min: -1, max: 70000}]|[{max: 80}]|[{min: 0, max: 4294967296}]"),
    ("allowedHostPaths", "[{pathPrefix: ''}]|[{pathPrefix: /a/../b}]|[{pathPrefix: a..b}]|[{readOnly: true}]"),
    ("allowedFlexVolumes", "[{driver: ''}]|[{}]"),
    ("allowedCSIDrivers", "[{name: ''}]|[{name: A.b}]|[{name: a_b}]"),
    ("seLinux", "{}|{rule: MayRunAs}|{rule: MustRunAs}|{rule: RunAsAny, seLinuxOptions: {user: u}}"),
    ("runAsUser", "{rule: MayRunAs}|{rule: MustRunAs}|{rule: RunAsAny, ranges: [{min: 2, max: 1}]}|{rule: runasany}"),
    (
        "runAsGroup",
        "{}|{rule: MustRunAs}|{rule: MayRunAs}|{rule: RunAsAny, ranges: [{min: 1, max: 2}]}|{rule: MustRunAsNonRoot}",
    ),
    ("fsGroup", "null|{rule: MayRunAs}|{rule: MustRunAsNonRoot}|{rule: MustRunAs, ranges: [{min: -1, max: 1}]}"),
    ("allowedUnsafeSysctls", "['*']|['*', a.b]|['net.*']|[kernel.shm*]|[a..b]|[a.*.b]|[a/b]|[A]|['']|[a_*]|[a-]"),
    ("forbiddenSysctls", "['*']|[kernel.msgmax]|[net.core.somaxconn]|['kernel*']"),
    ("allowedProcMountTypes", "[Masked]|[Unmasked]"),
    (
        "runtimeClass",
        "{}|{defaultRuntimeClassName: kata}|{allowedRuntimeClassNames: ['*', a]}|{allowedRuntimeClassNames: [a, a]}|{allowedRuntimeClassNames: [A]}",
    ),
];

const DOUBTFUL_ANNOTATIONS: &Table = &[
    (
        "seccomp.security.alpha.kubernetes.io/allowedProfileNames",
        "'runtime/default, unconfined'|'unconfined,'|localhost//a|localhost/../a|localhost/",
    ),
    ("seccomp.security.alpha.kubernetes.io/defaultProfileName", "'*'|RuntimeDefault|''"),
    ("apparmor.security.beta.kubernetes.io/allowedProfileNames", "'*'|docker/default|''|localhost/../a"),
    ("apparmor.security.beta.kubernetes.io/defaultProfileName", "'*'|'runtime/default,unconfined'"),
];

const IDS: &str = "|0|3|9|10";
const SELINUX: &str = "|{level: 's0:c2,c1'}|{type: container_t}|{level: 's0:c1'}|{}";

const POD_SECURITY: &Table = &[
    ("runAsUser", IDS),
    ("runAsGroup", IDS),
    ("fsGroup", IDS),
    ("runAsNonRoot", "|true|false"),
    ("supplementalGroups", "|[]|[1, 3]|[0, 9]"),
    ("seLinuxOptions", SELINUX),
    (
        "sysctls",
        "|[{name: kernel.msgmax, value: '1'}]|[{name: net.ipv4.tcp_syncookies, value: '1'}, {name: kernel.shm_rmid_forced, value: '1'}]",
    ),
];

const CONTAINER_SECURITY: &Table = &[
    ("runAsUser", IDS),
    ("runAsGroup", IDS),
    ("runAsNonRoot", "|true|false"),
    ("readOnlyRootFilesystem", "|true|false"),
    ("seLinuxOptions", SELINUX),
    (
        "capabilities",
        "|{add: [NET_ADMIN]}|{add: [KILL], drop: [ALL]}|{drop: [SETUID, MKNOD]}|{add: [CHOWN, CHOWN]}|{add: [], drop: [all]}",
    ),
];

const POD: &Table = &[
    ("hostPID", "|true"),
    ("hostIPC", "|true|false"),
    ("hostNetwork", "|true"),
    ("automountServiceAccountToken", "|false"),
    ("runtimeClassName", "|kata|gvisor"),
];

const VOLUMES: &str = "emptyDir: {}||hostPath: {path: /var/log/}|hostPath: {path: /var}|hostPath: {path: /variable}|hostPath: {path: \"/it's/a\"}\
    |csi: {driver: a.example.com}|csi: {driver: b.example.com}|flexVolume: {driver: a/c}|cephfs: {monitors: [m]}\
    |projected: {sources: [{configMap: {name: kube-root-ca.crt}}]}|projected: {sources: [{secret: {name: s}}]}\
    |projected: {sources: [{downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}}]}";

/// The first of `choices`, or with a chance of one in `odds`, any.
fn pick<'a>(rng: &mut Rng, choices: &'a str, odds: usize) -> &'a str {
    let choices: Vec<_> = choices.split('|').collect();
    choices[if rng.usize(..odds) == 0 { rng.usize(..choices.len()) } else { 0 }]
}

fn entries(rng: &mut Rng, table: &Table, odds: usize) -> Vec<String> {
    let picked = table.iter().map(|(key, choices)| (key, pick(rng, choices, odds)));
    picked.filter(|(_, value)| !value.is_empty()).map(|(key, value)| format!("{key}: {value}")).collect()
}

/// A valid policy, or one with a `doubtful` field, which overrides an earlier one of its name.
pub fn policy(rng: &mut Rng, name: &str, doubtful: Option<(&str, &str)>) -> Value {
    let (mut annotations, mut fields) = (entries(rng, POLICY_ANNOTATIONS, 2), entries(rng, POLICY, 3));
    if let Some((key, value)) = doubtful {
        if key.contains('/') { &mut annotations } else { &mut fields }.push(format!("{key}: {value}"));
    }
    let metadata = format!("name: {name}, annotations: {{{}}}", annotations.join(", "));
    yaml(&object("policy/v1beta1", "PodSecurityPolicy", &metadata, &format!("spec: {{{}}}", fields.join(", "))))
}

/// Four policies for each doubtful value.
pub fn doubtful_policies(rng: &mut Rng) -> Vec<Value> {
    let values = DOUBTFUL
        .iter()
        .chain(DOUBTFUL_ANNOTATIONS)
        .flat_map(|(key, values)| values.split('|').map(|value| (*key, value)));
    values
        .flat_map(|value| [value; 4])
        .enumerate()
        .map(|(index, value)| policy(rng, &format!("p{index}"), Some(value)))
        .collect()
}

/// A seccomp profile for one scope: a field, an annotation under `key`, or neither.
fn seccomp(rng: &mut Rng, key: &str, fields: &mut Vec<String>, annotations: &mut Vec<String>) {
    let choices = "|{type: RuntimeDefault}|{type: Unconfined}|{type: Localhost, localhostProfile: p}|docker/default|localhost/p|unconfined";
    match pick(rng, choices, 4) {
        "" => {}
        field if field.starts_with('{') => fields.push(format!("seccompProfile: {field}")),
        name => annotations.push(format!("{key}: {name}")),
    }
}

fn container(rng: &mut Rng, name: &str, port: u32, annotations: &mut Vec<String>) -> String {
    let mut security = entries(rng, CONTAINER_SECURITY, 6);
    let escalation = pick(rng, "|privileged: true|allowPrivilegeEscalation: true|allowPrivilegeEscalation: false", 4);
    security.extend((!escalation.is_empty()).then(|| escalation.to_owned()));
    seccomp(rng, &format!("container.seccomp.security.alpha.kubernetes.io/{name}"), &mut security, annotations);
    let apparmor = pick(rng, "|runtime/default|localhost/p|unconfined|''", 3);
    annotations.extend(
        (!apparmor.is_empty()).then(|| format!("container.apparmor.security.beta.kubernetes.io/{name}: {apparmor}")),
    );
    let ports =
        pick(rng, "|{containerPort: PORT}|{containerPort: PORT, hostPort: PORT}", 4).replace("PORT", &port.to_string());
    let mount = format!("{{name: v, mountPath: /v, readOnly: {}}}", rng.bool());
    format!(
        "[{{name: {name}, image: app, ports: [{ports}], volumeMounts: [{mount}], securityContext: {{{}}}}}]",
        security.join(", ")
    )
}

fn pod(rng: &mut Rng, name: &str) -> Value {
    let (mut annotations, mut security, mut spec) = (Vec::new(), entries(rng, POD_SECURITY, 5), entries(rng, POD, 5));
    seccomp(rng, "seccomp.security.alpha.kubernetes.io/pod", &mut security, &mut annotations);
    // Newer servers take no sysctl for a namespace that the pod shares with the host.
    if security.iter().any(|entry| entry.starts_with("sysctls")) {
        spec.retain(|entry| !entry.starts_with("hostNetwork") && !entry.starts_with("hostIPC"));
    }
    spec.push(format!("securityContext: {{{}}}", security.join(", ")));
    spec.push(format!("volumes: [{{name: v, {}}}]", pick(rng, VOLUMES, 2)));
    spec.push(format!("containers: {}", container(rng, "app", 8080, &mut annotations)));
    if rng.usize(..3) == 0 {
        spec.push(format!("initContainers: {}", container(rng, "init", 443, &mut annotations)));
    }
    let metadata = format!("name: {name}, annotations: {{{}}}", annotations.join(", "));
    yaml(&object("v1", "Pod", &metadata, &format!("spec: {{{}}}", spec.join(", "))))
}

/// 40 namespaces, half of them with several templates, and 60 pods in each. `PRECAST_SEED` gives another set.
pub fn cases() -> Cases {
    let rng = &mut Rng::with_seed(std::env::var("PRECAST_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let policies: Vec<_> = (0..30).map(|index| policy(rng, &format!("t{index}"), None)).collect();
    let mut templates = |index: usize| {
        let count = if index < 20 { 1 } else { rng.usize(2..4) };
        rng.choose_multiple(policies.iter().map(|policy| name_of(policy).to_owned()), count)
    };
    let namespaces = (0..40).map(|index| (format!("n{index}"), templates(index))).collect();
    Cases { namespaces, pods: (0..60).map(|index| pod(rng, &format!("p{index}"))).collect(), policies }
}
