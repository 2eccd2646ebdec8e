//! Reading folders, the config, and what standard output holds.

mod common;

use common::{Scratch, config, documents, object};

fn names(text: &str) -> Vec<String> {
    documents(text).iter().map(|object| object["metadata"]["name"].text().to_owned()).collect()
}

#[test]
fn untouched_documents_keep_their_bytes() {
    let text = "# licence\r\n---  \r\napiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: a}   \r\n--- # next\r\n\r\n---\r\nkind: Secret\r\napiVersion: v1\r\nmetadata:\r\n   name: 'b'";
    assert_eq!(Scratch::new(&[("a.yaml", text)]).precast(&["render"]).ok(), text);
    assert_eq!(Scratch::new(&[]).precast_with_stdin(&["render", "-"], text).ok(), text);
}

#[test]
fn a_walk_is_sorted_and_skips_what_is_no_manifest() {
    let map = |name| object("ConfigMap", name, "");
    let scratch = Scratch::new(&[
        ("b/z.YML", &map("bz")),
        (
            "b/a.Json",
            r#"{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "ba", "annotations": {"u": "a\/b \ud83d\ude00"}}}"#,
        ),
        ("a.yaml", map("a").trim_end()),
        (".hidden/c.yaml", &map("hidden")),
        ("drafts/deep/d.yaml", &map("draft")),
        ("local.yaml", &object("ConfigMap", "local", "  annotations: {config.kubernetes.io/local-config: \"true\"}\n")),
        ("values.yaml", "replicas: 2\n"),
        ("empty.yaml", ""),
        ("notes.txt", "kind: ["),
    ]);
    let run =
        scratch.precast(&["render", ".", "b", "--exclude", "drafts"]).says("values.yaml holds no Kubernetes object");
    assert_eq!(names(&run.stdout), ["a", "ba", "bz"]);
    assert!(run.ok().contains("\"a/b 😀\""), "kubectl refuses JSON's escapes in a YAML stream");
    for glob in ["**/drafts/**", "drafts/", "d.yaml", "./drafts/deep/*.yaml"] {
        assert_eq!(names(&scratch.precast(&["render", "--exclude", glob]).ok()), ["a", "ba", "bz"], "{glob}");
    }
}

#[test]
fn every_problem_of_a_run_is_reported_with_its_line() {
    let scratch = Scratch::new(&[
        ("a.yaml", &(object("ConfigMap", "a", "") + "---\nkind: [\n")),
        ("b.yaml", &object("ConfigMap", "a", "")),
        ("c.yaml", "kind: Service\nmetadata: {name: c}\n"),
        ("d.yaml", &object("ConfigMap", "d", "  labels: {version: 1.10}\n")),
        ("e.yaml", "apiVersion: v1\nkind: Menu\nmetadata: {name: e}\nitems: []\n"),
        ("precast.yaml", &config("lables: []\nca: {merge: maybe}\nlabels:\n- set: {a b: c}")),
    ]);
    scratch.write("f.yaml", b"# caf\xe9\n");
    let run = scratch.precast(&["render"]).refuses("stopped by 9 errors");
    for expected in [
        "a.yaml:6:",
        "b.yaml:4:3",
        "c.yaml:1:1",
        "d.yaml:5:12",
        "e.yaml:4:1",
        "f.yaml:1:6",
        "did you mean `labels`?",
        "precast.yaml:6:8",
        "precast.yaml:8:11",
    ] {
        assert!(run.stderr.contains(expected), "no {expected} in\n{}", run.stderr);
    }
    assert_eq!(run.stderr.matches("= help:").count(), 9);
}

#[test]
fn an_empty_render_must_be_asked_for() {
    let scratch = Scratch::new(&[("values.yaml", "a: 1\n")]);
    scratch.precast(&["render"]).refuses("found no Kubernetes object");
    scratch.precast(&["render", "gone"]).refuses("cannot read gone");
    assert_eq!(scratch.precast(&["render", "--allow-empty"]).ok(), "");
}

#[test]
fn identities_count_the_assumed_namespace_and_spare_hooks() {
    let hook = object("ConfigMap", "h", "  annotations: {helm.sh/hook: test}\n");
    let scratch = Scratch::new(&[(
        "a.yaml",
        &[object("ConfigMap", "a", ""), object("ConfigMap", "a", "  namespace: shop\n"), hook.clone(), hook]
            .join("---\n"),
    )]);
    assert_eq!(scratch.precast(&["render"]).ok(), scratch.read("a.yaml"));
    scratch.precast(&["render", "--namespace", "shop"]).refuses("ConfigMap shop/a is defined twice");
}

#[test]
fn a_repeated_key_names_both_lines() {
    let scratch = Scratch::new(&[("a.yaml", &object("ConfigMap", "first", "  name: second\n"))]);
    assert_eq!(
        names(&scratch.precast(&["render"]).says("`name` is set on line 4 and again on line 5").ok()),
        ["second"]
    );
}

#[test]
fn typed_lists_are_opened_and_edited_in_place() {
    let list =
        "apiVersion: v1\nkind: ConfigMapList\nitems:\n  - metadata:\n      name: a  # first\n  - metadata: {name: b}\n";
    let scratch = Scratch::new(&[("list.yaml", list)]);
    let labelled =
        list.replace("first\n", "first\n      labels:\n        x: \"y\"\n").replace("b}", "b, labels: {x: \"y\"}}");
    assert_eq!(scratch.precast(&["render", "--label", "x=y"]).ok(), labelled);
    let json = documents(&scratch.precast(&["render", "--format", "json"]).ok()).remove(0);
    assert_eq!(
        (json["kind"].text(), json["items"][1]["kind"].text(), json["items"][1]["apiVersion"].text()),
        ("List", "ConfigMap", "v1")
    );
    scratch.precast(&["render", "-o", "out"]).ok();
    assert_eq!(
        scratch.read("out/1_configmap_a.yaml"),
        "metadata:\n  name: a  # first\napiVersion: v1\nkind: ConfigMap\n"
    );
}

#[test]
fn flags_add_to_the_config_and_override_it() {
    let scratch = Scratch::new(&[
        (
            "app/precast.yaml",
            &config(
                "inputs: manifests\nnamespace: a\nlabels:\n- set: {version: 1.10, env: dev, debug: on}\n  match: {namespaces: [b]}",
            ),
        ),
        ("app/manifests/a.yaml", &object("ConfigMap", "a", "")),
        ("app/other.yaml", &object("ConfigMap", "other", "")),
    ]);
    assert_eq!(scratch.precast(&["render", "app"]).ok(), object("ConfigMap", "a", ""));
    let labelled = scratch.precast(&["render", "app", "--namespace", "b", "--label", "env=prod"]).ok();
    assert_eq!(
        labelled,
        object("ConfigMap", "a", "  labels:\n    version: \"1.10\"\n    env: prod\n    debug: \"on\"\n")
    );
    scratch.precast(&["render"]).says("this config is not applied");
    scratch.write("app/precast.yaml", config("{}").replace("/v1", "/v2"));
    scratch.precast(&["render", "app"]).refuses("reads configs with `apiVersion: precast/v1`");
}

#[test]
fn a_config_that_a_path_passes_over_is_pointed_out() {
    let scratch =
        Scratch::new(&[("precast.yaml", &config("labels: [{set: {a: b}}]")), ("app/a.yaml", &object("Pod", "a", ""))]);
    assert_eq!(scratch.precast(&["render", "app"]).says("precast.yaml is not applied").ok(), object("Pod", "a", ""));
    assert_eq!(scratch.precast(&["render", "app", "--config", "precast.yaml"]).stderr, "");
}

#[test]
fn no_path_leaves_the_repository() {
    let scratch = Scratch::new(&[
        ("outside/a.yaml", &object("ConfigMap", "outside", "")),
        ("repo/.git/HEAD", ""),
        ("repo/common/c.yaml", &object("ConfigMap", "c", "")),
    ]);
    scratch.write("repo/app/a.yaml", object("ConfigMap", "a", ""));
    let link = |target: &str, name: &str| std::os::unix::fs::symlink(target, scratch.path(name)).unwrap();
    link("../common", "repo/app/common");
    link(".", "repo/app/loop");
    assert_eq!(names(&scratch.precast(&["render", "repo/app"]).ok()), ["a", "c"]);
    for spec in [
        "inputs: [../../outside]",
        "output: ../../out",
        "output: ../.git/hooks",
        "ca: {dir: /etc}",
        "policies: [../../outside]",
        "helm: {valuesFiles: [../../outside/a.yaml]}",
    ] {
        scratch.write("repo/app/precast.yaml", config(spec));
        scratch.precast(&["render", "repo/app"]).refuses("leads outside the repository").says("precast.yaml:5:");
    }
    scratch.write("repo/app/precast.yaml", config("{}"));
    link("../../outside/a.yaml", "repo/app/b.yaml");
    scratch.precast(&["render", "repo/app"]).refuses("b.yaml leads outside the repository");
}

#[test]
fn the_example_renders_alike_however_its_files_are_saved() {
    let objects = |scratch: &Scratch| documents(&scratch.precast(&["render"]).ok());
    let clean = objects(&Scratch::copy_of("examples/platform"));
    let utf16 = |text: &str, order: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(order).collect()
    };
    type Saving<'a> = &'a dyn Fn(&str) -> Vec<u8>;
    let savings: [Saving; 6] = [
        &|text| text.replace('\n', "\r\n").into(),
        &|text| format!("\u{feff}{text}").into(),
        &|text| utf16(text, u16::to_le_bytes),
        &|text| utf16(text, u16::to_be_bytes),
        &|text| text.trim_end().into(),
        &|text| format!("\n\n{}\n\n", text.replace("---\n", "--- \t\n")).into(),
    ];
    for save in savings {
        let scratch = Scratch::copy_of("examples/platform");
        scratch
            .files("")
            .into_iter()
            .for_each(|(name, bytes)| scratch.write(&name, save(str::from_utf8(&bytes).unwrap())));
        assert_eq!(objects(&scratch), clean);
    }
}

#[test]
fn rendering_the_example_again_changes_nothing() {
    let scratch = Scratch::copy_of("examples/platform");
    let first = scratch.precast(&["render"]).ok();
    assert_eq!(
        scratch
            .precast_with_stdin(
                &["render", "-", "--config", "precast.yaml", "--cluster", "prod"],
                first.clone() + "---\n" + &scratch.read("manifests/cluster.yaml")
            )
            .ok(),
        first
    );
    assert_eq!(scratch.precast_with_stdin(&["render", "-", "--config", "precast.yaml"], &first).ok(), first);
}

#[test]
fn derived_objects_follow_their_namespace_and_precede_its_workloads() {
    let rendered = documents(&Scratch::copy_of("examples/platform").precast(&["render"]).ok());
    let mut kinds: Vec<_> = rendered.iter().map(|object| object["kind"].text()).collect();
    kinds.dedup();
    assert_eq!(
        kinds[..6],
        ["PodSecurityPolicy", "ClusterRole", "Namespace", "RoleBinding", "ServiceAccount", "Deployment"]
    );
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let stream: String = (0..5000).map(|at| format!("---\n{}", object("ConfigMap", &format!("c{at}"), ""))).collect();
    let scratch = Scratch::new(&[("a.yaml", &stream)]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output = scratch.command(&["render"]).stdout(writer).output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn init_writes_a_config_that_renders() {
    let scratch = Scratch::copy_of("examples/platform");
    scratch.precast(&["init"]).refuses("precast.yaml already exists");
    std::fs::remove_file(scratch.path("precast.yaml")).unwrap();
    scratch.precast(&["init"]).ok();
    assert!(scratch.read("precast.yaml").contains("#   ca/shop/order-guard.crt\n  ca:\n    dir: ca\n"));
    assert!(scratch.precast(&["render"]).ok().contains("caBundle: LS0t"));
    std::fs::remove_dir_all(scratch.path("ca")).unwrap();
    assert!(scratch.precast(&["init", "--stdout"]).ok().contains("order-guard.crt (missing)"));
}

#[test]
fn the_schema_and_completions_name_the_settings() {
    let scratch = Scratch::new(&[]);
    let schema = documents(&scratch.precast(&["schema"]).ok()).remove(0);
    assert_eq!(schema["definitions"]["Spec"]["additionalProperties"], false.into());
    assert!(schema["definitions"]["LabelRule"]["properties"].get("podTemplates").is_some());
    assert!(scratch.precast(&["completions", "zsh"]).ok().contains("--ca-dir"));
    scratch.precast(&[]).refuses("Usage: precast");
}

#[test]
fn slips_of_pasting_and_typing_are_named_once() {
    let sound = object("Pod", "a", "spec:\n  hostPID: true\n  containers:\n  - name: a\n");
    for (text, cause) in [
        (sound.replace("kind: ", "kind:\u{a0}"), "no-break space"),
        (sound.replace("  name: ", "  name:\u{a0}"), "no-break space"),
        (sound.replace("- name: ", "- name:\u{a0}"), "no-break space"),
        (sound.replace("\n  ", "\n\u{a0}\u{a0}"), "no-break space"),
        (format!("```yaml\n{sound}```\n"), "Markdown code fence"),
        (sound.replace("Pod", "pod"), "did you mean `Pod`?"),
        (sound.replace("Pod", "Pod."), "there is no kind `Pod.`"),
    ] {
        Scratch::new(&[("a.yaml", &text)]).precast(&["render"]).refuses(cause).says("stopped by 1 error");
    }
    let meant = object("ConfigMap", "a", "data:\n  a: Note:\u{a0}5\u{a0}km\n  b: |\n    \u{a0}c:\u{a0}d\n");
    let scratch = Scratch::new(&[("a.yaml", &meant)]);
    assert_eq!(scratch.precast(&["render"]).ok(), meant);
    scratch.write("precast.yaml", "kind: [");
    scratch.precast(&["render"]).refuses("stopped by 1 error");
}
