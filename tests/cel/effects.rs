//! What CEL policies do in a render or a check: mutation, generation, autogen and exceptions.

use crate::common::{Scratch, documents};
use crate::support::{DEPLOYMENT, POD, assert_starts, demanding, given, mutating, policy, results};

#[test]
fn a_mutation_writes_its_own_change_and_no_default() {
    let expression = "Object{spec: Object.spec{containers: object.spec.containers.map(c, Object.spec.containers{\
        name: c.name, workingDir: '/' + string(c.imagePullPolicy), ?tty: c.?tty})}}";
    for kind in ["MutatingPolicy", "NamespacedMutatingPolicy", "MutatingAdmissionPolicy"] {
        let output = given(&["render"], &mutating(kind, "ApplyConfiguration", expression), &[POD]).ok();
        assert_eq!(output, format!("{POD}    workingDir: /IfNotPresent\n"), "{kind}");
    }
}

#[test]
fn a_patch_sees_what_admission_adds_and_never_writes_it() {
    let expression = "[JSONPatch{op: 'add', path: '/spec/volumes/-', value: {'name': 'tmp'}}, \
        JSONPatch{op: 'add', path: '/spec/tolerations/0', value: {'key': 'spot'}}, \
        JSONPatch{op: 'add', path: '/spec/initContainers', value: [{'name': dyn('init'), 'volumeMounts': object.spec.containers[0].volumeMounts}]}, \
        JSONPatch{op: 'remove', path: '/spec/dnsPolicy'}]";
    let output = given(&["render"], &mutating("MutatingAdmissionPolicy", "JSONPatch", expression), &[POD]).ok();
    let expected = "{containers: [{name: app, image: 'shop/app:1'}], volumes: [{name: tmp}], tolerations: [{key: spot}], \
        initContainers: [{name: init, volumeMounts: []}]}";
    assert_eq!(documents(&output)[0]["spec"], documents(expected)[0]);
}

#[test]
fn patches_follow_the_servers_library() {
    let spec = |expression| {
        documents(&given(&["render"], &mutating("MutatingPolicy", "JSONPatch", expression), &[POD]).ok())[0]["spec"]
            .clone()
    };
    assert_eq!(spec("[JSONPatch{op: 'replace', path: '/spec/hostname', value: 'h'}]")["hostname"], "h".into());
    assert_eq!(
        spec("[JSONPatch{op: 'add', path: '/spec/containers/-1', value: {'name': 'b'}}]")["containers"][1]["name"],
        "b".into()
    );
    let guarded = "[JSONPatch{op: 'test', path: '/kind', value: 'Job'}, JSONPatch{op: 'add', path: '/spec/hostname', value: 'h'}]";
    assert_eq!(spec(guarded), documents(POD)[0]["spec"]);
    let missing = mutating("MutatingPolicy", "JSONPatch", "[JSONPatch{op: 'remove', path: '/spec/hostname'}]");
    assert_starts(&results(&missing, &[POD]), &["web error: JSON Patch"]);
    let atomic =
        mutating("MutatingPolicy", "ApplyConfiguration", "Object{spec: Object.spec{nodeSelector: {'a': 'b'}}}");
    assert!(results(&atomic, &[POD])[0].ends_with("may not mutate atomic arrays, maps or structs: .spec.nodeSelector"));
}

#[test]
fn a_secrets_string_data_is_read_and_changed_as_data() {
    let secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: key}\nstringData: {a: one, b: two}\n";
    let for_secrets = |policy: String| policy.replace("[pods]", "[secrets]");
    let check = demanding(
        "ValidatingAdmissionPolicy",
        "object.type == 'Opaque' && object.data.a == 'b25l' && !has(object.stringData)",
    );
    assert_eq!(results(&for_secrets(check), &[secret]), ["key pass"]);
    let change = mutating("MutatingPolicy", "ApplyConfiguration", "Object{data: {'a': 'bmV3'}}");
    let output = documents(&given(&["render"], &for_secrets(change), &[secret]).ok()).remove(0);
    assert_eq!(
        (output["data"].to_string(), output["stringData"].to_string()),
        (r#"{"a":"bmV3"}"#.into(), r#"{"b":"two"}"#.into())
    );
    let leak = policy(
        "ValidatingPolicy",
        "validations: [{expression: 'false', messageExpression: 'string(base64.decode(object.data.a)).upperAscii()'}]",
    );
    let said = results(&for_secrets(leak), &[secret]).concat();
    assert!(said.starts_with("key fail") && !said.contains("ONE"), "{said}");
}

#[test]
fn autogen_extends_pod_policies_to_controllers() {
    let cron_job = "{apiVersion: batch/v1, kind: CronJob, metadata: {name: nightly}, \
        spec: {jobTemplate: {spec: {template: {spec: {containers: [{name: a, image: 'a:latest'}]}}}}}}\n";
    let pinned = demanding("ValidatingPolicy", "object.spec.containers.all(c, !c.image.endsWith(':latest'))");
    assert_starts(&results(&pinned, &[POD, DEPLOYMENT, cron_job]), &["web pass", "api fail", "nightly fail"]);
    let narrowed = format!("{pinned}  autogen: {{podControllers: {{controllers: [cronjobs]}}}}\n");
    assert_starts(&results(&narrowed, &[DEPLOYMENT, cron_job]), &["nightly fail"]);
    assert_starts(
        &results(&pinned.replace("[pods]", "[pods], resourceNames: [web]"), &[POD, DEPLOYMENT]),
        &["web pass"],
    );

    let label = mutating(
        "MutatingPolicy",
        "ApplyConfiguration",
        "Object{metadata: Object.metadata{labels: {'first': object.spec.containers[0].name}}}",
    );
    let output = documents(&given(&["render"], &label, &[DEPLOYMENT]).ok()).remove(0);
    assert_eq!(output["spec"]["template"]["metadata"]["labels"]["first"], "app".into());
}

#[test]
fn exceptions_exempt_or_allow() {
    let exception = |rest: &str| {
        let images =
            demanding("ValidatingPolicy", "object.spec.containers.all(c, c.image in exceptions.allowedImages)");
        format!(
            "{images}---\napiVersion: policies.kyverno.io/v1\nkind: PolicyException\nmetadata: {{name: legacy}}\nspec:\n  \
            policyRefs: [{{name: rule, kind: ValidatingPolicy}}]\n  \
            matchConditions: [{{name: api, expression: \"object.metadata.name == 'api'\"}}]\n  {rest}\n"
        )
    };
    let outcome = |rest| results(&exception(rest), &[POD, DEPLOYMENT]);
    assert_starts(&outcome(""), &["web fail", "api skip: rule is skipped due to policy exception: legacy"]);
    assert_starts(&outcome("reportResult: pass"), &["web fail", "api pass"]);
    assert_starts(&outcome("images: ['shop/api:latest', 'shop/app:1']"), &["web fail", "api pass"]);
    assert_starts(&outcome("images: [other]"), &["web fail", "api fail"]);
    assert_starts(&outcome("expiresAt: '2020-01-01T00:00:00Z'"), &["web fail", "api fail"]);
}

#[test]
fn generated_objects_are_written() {
    let source = "{apiVersion: v1, kind: ConfigMap, metadata: {name: base, namespace: hub, uid: '1'}, data: {a: b}}\n";
    let spec = "generate:
- expression: generator.Apply(object.metadata.namespace, [resource.get('v1', 'configmaps', 'hub', 'base')])
- template:
    interpolate: cel
    value: |
      apiVersion: v1
      kind: Service
      metadata:
        name: (( object.metadata.name ))-(( size(object.spec.containers) ))
        namespace: (( object.metadata.namespace ))
        annotations: {note: \\(( kept ))}
      spec:
        ports: (( [dyn(80)].map(p, {'port':p}) ))";
    let output = documents(&given(&["render"], &policy("GeneratingPolicy", spec), &[POD, source]).ok());
    let expected = "{apiVersion: v1, kind: ConfigMap, metadata: {name: base, namespace: shop}, data: {a: b}}\n---\n\
        {apiVersion: v1, kind: Service, metadata: {name: web-1, namespace: shop, annotations: {note: (( kept ))}}, spec: {ports: [{port: 80}]}}";
    assert!(output.len() == 4 && documents(expected).iter().all(|object| output.contains(object)), "{output:?}");

    let object = "[{'apiVersion': dyn('v1'), 'kind': dyn('ConfigMap'), 'metadata': dyn({'name': 'own'})}]";
    let namespaced = |arguments: &str| {
        policy("NamespacedGeneratingPolicy", &format!("generate:\n- expression: |-\n    generator.Apply({arguments})"))
    };
    let output = documents(&given(&["render"], &namespaced(object), &[POD]).ok());
    assert!(output.iter().any(|it| it["metadata"].to_string() == r#"{"name":"own","namespace":"shop"}"#));
    assert_starts(
        &results(&namespaced(&format!("'hub', {object}")), &[POD]),
        &["web error: a namespaced policy can only generate"],
    );
}

#[test]
fn targets_are_mutated_in_place_of_the_trigger() {
    let mark = mutating(
        "MutatingPolicy",
        "ApplyConfiguration",
        "Object{metadata: Object.metadata{labels: {'for': request.name}}}",
    );
    let targets = "  targetMatchConstraints: {resourceRules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments]}]}\n";
    let output = documents(&given(&["render"], &format!("{mark}{targets}"), &[POD, DEPLOYMENT]).ok());
    assert_eq!((&output[0], output[1]["metadata"]["labels"]["for"].text()), (&documents(POD)[0], "web"));
}

#[test]
fn a_deployed_admission_policy_needs_a_binding() {
    let files = Scratch::new(&[("all.yaml", &format!("{POD}{}", demanding("ValidatingAdmissionPolicy", "false")))]);
    files.precast(&["check"]).exits(0);
    let binding = "{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: b}, \
        spec: {policyName: rule, validationActions: [ACTION]}}";
    for (action, status) in [("Deny", 1), ("Warn", 0)] {
        files.write("binding.yaml", binding.replace("ACTION", action));
        files.precast(&["render"]).exits(status).says("failed expression: false");
    }
}

#[test]
fn the_order_of_keys_never_shows() {
    let keys = policy(
        "ValidatingPolicy",
        "validations: [{expression: 'false', messageExpression: \"object.metadata.labels.map(k, k).join() + {'z': 1, 'y': 2}.map(k, k).join()\"}]",
    );
    let labelled = |labels| POD.replace("  name: web", &format!("  name: web\n  labels: {labels}"));
    for labels in ["{a: x, b: x}", "{b: x, a: x}"] {
        assert_eq!(results(&keys, &[&labelled(labels)]), ["web fail: abyz"]);
    }
}
