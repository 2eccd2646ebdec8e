//! Output folders, in-place edits, `--check`, `--emit` and `diff`.

mod common;

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};

use common::{Scratch, config, documents, object};

fn names(scratch: &Scratch, folder: &str) -> Vec<String> {
    scratch.files(folder).into_keys().collect()
}

#[test]
fn a_folder_holds_only_what_is_current_and_spares_other_files() {
    let scratch = Scratch::new(&[
        ("a.yaml", &object("ConfigMap", "a", "")),
        ("b.yaml", &object("Namespace", "b", "")),
        ("out/README.md", "mine"),
    ]);
    scratch.precast(&["render", "-o", "out", "--check"]).says("2 files out of date").exits(1);
    assert_eq!(names(&scratch, "out"), ["README.md"]);
    assert_eq!(scratch.precast(&["render", "-o", "out"]).ok(), "");
    assert_eq!(
        scratch.read("out/.precast-index"),
        "# precast output index, version 1\n0_namespace_b.yaml\n1_configmap_a.yaml\n"
    );
    scratch.precast(&["render", "-o", "out", "--check"]).ok();

    let inode = || fs::metadata(scratch.path("out/1_configmap_a.yaml")).unwrap().ino();
    let before = inode();
    fs::remove_file(scratch.path("b.yaml")).unwrap();
    assert!(
        scratch
            .precast(&["render", "-o", "out", "--check"])
            .exits(1)
            .stdout
            .contains("+++ /dev/null\n@@ -1,4 +0,0 @@\n-apiVersion: v1\n")
    );
    scratch.precast(&["render", "-o", "out"]).ok();
    assert_eq!(names(&scratch, "out"), [".precast-index", "1_configmap_a.yaml", "README.md"]);
    assert_eq!(inode(), before);
    assert_eq!(scratch.precast(&["render"]).ok(), object("ConfigMap", "a", ""), "an output folder is never input");
}

#[test]
fn a_file_that_precast_did_not_write_is_never_replaced_or_removed() {
    let scratch = Scratch::new(&[
        ("in/a.yaml", &object("ConfigMap", "a", "")),
        ("in/b.yaml", &object("ConfigMap", "b", "")),
        ("out/1_configmap_a.yaml", "mine"),
        ("keep.txt", "mine"),
    ]);
    scratch.precast(&["render", "in", "-o", "out"]).refuses("precast did not write");
    assert_eq!(names(&scratch, "out"), ["1_configmap_a.yaml"]);
    scratch.precast(&["render", "in", "-o", "."]).refuses("lies in the output folder");
    fs::remove_file(scratch.path("out/1_configmap_a.yaml")).unwrap();
    symlink("..", scratch.path("out/up")).unwrap();
    for (index, expected) in
        [("1\n../keep.txt\n", "index is damaged"), ("1\nup/keep.txt\n", "is a symlink"), ("2\n", "newer precast")]
    {
        scratch.write("out/.precast-index", format!("# precast output index, version {index}"));
        scratch.precast(&["render", "in", "-o", "out"]).refuses(expected);
    }
    assert_eq!(scratch.read("keep.txt"), "mine");
}

#[test]
fn any_name_gives_a_distinct_portable_file() {
    let long = "x".repeat(253);
    let role = |name: &str| {
        format!("---\napiVersion: rbac.authorization.k8s.io/v1\nkind: ClusterRole\nmetadata: {{name: {name:?}}}\n")
    };
    let all = ["a", "A", "system:a", "system-a", "../../up", "a\nb", "con", "a_b", &long, &long[1..]];
    let scratch = Scratch::new(&[("in/a.yaml", &all.map(role).concat())]);
    scratch.precast(&["render", "in", "-o", "out"]).ok();
    let files = names(&scratch, "out");
    assert_eq!((files.len(), scratch.files("").len()), (all.len() + 1, all.len() + 2));
    assert!(
        files
            .iter()
            .all(|name| name.len() < 256
                && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '.' | '-' | '_' | '+'))),
        "{files:?}"
    );
    assert!(files.contains(&"1_clusterrole.rbac.authorization.k8s.io_system-a.yaml".into()));
}

#[test]
fn a_cluster_s_folder_is_no_windows_device() {
    let cluster = |name| object("Cluster", name, "---\n").replace("v1", "management.cattle.io/v3");
    let scratch = Scratch::new(&[("in/a.yaml", &(cluster("aux") + &cluster("prod") + &object("Pod", "a", "")))]);
    scratch.precast(&["render", "in", "--all-clusters", "-o", "out"]).ok();
    let files = names(&scratch, "out");
    assert!(files[1].starts_with("aux+") && files[2] == "prod/2_pod_a.yaml", "{files:?}");
}

#[test]
fn the_mirror_layout_keeps_the_tree() {
    let scratch = Scratch::copy_of("examples/platform");
    scratch.precast(&["render", "-o", "out", "--layout", "mirror"]).ok();
    let expected = [
        ".precast-index",
        "namespace.yaml",
        "shop/accounts.yaml",
        "shop/web.yaml",
        "webhook/metrics.yaml",
        "webhook/order-guard.yaml",
        "zz_generated.precast.yaml",
    ];
    assert_eq!(names(&scratch, "out"), expected);
    scratch.precast(&["render", "-o", "out"]).ok();
    assert!(!scratch.path("out/shop").exists());
}

#[test]
fn the_config_s_output_is_not_for_filters() {
    let manifest = object("ConfigMap", "a", "");
    let scratch = Scratch::new(&[("a.yaml", &manifest), ("precast.yaml", &config("output: out"))]);
    assert_eq!(scratch.precast(&["render", "-o", "-"]).ok(), manifest);
    assert_eq!(scratch.precast_with_stdin(&["render", "-", "--config", "precast.yaml"], &manifest).ok(), manifest);
    assert!(!scratch.path("out").exists());
    scratch.precast(&["render"]).ok();
    assert_eq!(scratch.read("out/1_configmap_a.yaml"), manifest);
}

#[test]
fn in_place_edits_keep_encodings_permissions_and_symlinks() {
    let utf16 = |text: &str| {
        format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()
    };
    let (plain, labelled) =
        (|name| object("ConfigMap", name, ""), |name| object("ConfigMap", name, "  labels:\n    a: b\n"));
    let scratch = Scratch::new(&[(".real/b.yaml", &plain("b")), ("c.yaml", &(config("{}") + "---\n" + &plain("c")))]);
    scratch.write("a.yaml", utf16(&plain("a")));
    fs::set_permissions(scratch.path("a.yaml"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink(".real/b.yaml", scratch.path("b.yaml")).unwrap();
    scratch.precast(&["render", "--in-place", "--label", "a=b", "--check"]).exits(1);
    scratch.precast(&["render", "--in-place", "--label", "a=b"]).ok();
    assert_eq!(fs::read(scratch.path("a.yaml")).unwrap(), utf16(&labelled("a")));
    assert_eq!(fs::metadata(scratch.path("a.yaml")).unwrap().mode() & 0o777, 0o640);
    assert!(scratch.path("b.yaml").is_symlink());
    assert_eq!(scratch.read(".real/b.yaml"), labelled("b"));
    assert_eq!(scratch.read("c.yaml"), config("{}") + "---\n" + &labelled("c"));
    scratch.precast_with_stdin(&["render", "-", "--in-place"], plain("a")).refuses("which is no file");
}

#[test]
fn in_place_keeps_derived_objects_in_one_file_until_they_are_stale() {
    let scratch = Scratch::copy_of("examples/platform");
    let streamed = documents(&scratch.precast(&["render"]).ok());
    scratch.precast(&["render", "--in-place"]).ok();
    scratch.precast(&["render", "--in-place", "--check"]).ok();
    let again = documents(&scratch.precast(&["render"]).ok());
    assert!(again.len() == streamed.len() && again.iter().all(|object| streamed.contains(object)));
    assert!(scratch.read("manifests/cluster.yaml").contains("appliedPodSecurityPolicyTemplateId: restricted-noroot"));

    scratch.write("manifests/more.yaml", object("ServiceAccount", "more", "  namespace: shop\n"));
    scratch.precast(&["render", "--in-place"]).ok();
    assert_eq!(documents(&scratch.read("manifests/zz_generated.precast.yaml")).len(), 6);
    scratch.write(
        "manifests/cluster.yaml",
        scratch.read("manifests/cluster.yaml").replace("Name: restricted-noroot", "Name: ''"),
    );
    scratch.precast(&["render", "--in-place"]).ok();
    assert!(!scratch.path("manifests/zz_generated.precast.yaml").exists());
}

#[test]
fn json_patches_turn_the_input_into_the_output() {
    let scratch = Scratch::copy_of("examples/platform");
    let inputs: Vec<_> =
        scratch.files("manifests").values().flat_map(|bytes| documents(str::from_utf8(bytes).unwrap())).collect();
    let patched = documents(&scratch.precast(&["render", "--emit", "json-patch"]).ok()).into_iter().map(|entry| {
        let is_target = |object: &&precast::yaml::Value| {
            object["kind"] == entry["target"]["kind"] && object["metadata"]["name"] == entry["target"]["name"]
        };
        let mut json = inputs.iter().find(is_target).map(|object| object.to_json()).unwrap_or_default();
        json_patch::patch(&mut json, &serde_json::from_value::<json_patch::Patch>(entry["patch"].to_json()).unwrap())
            .unwrap();
        json.into()
    });
    assert_eq!(patched.collect::<Vec<precast::yaml::Value>>(), documents(&scratch.precast(&["render"]).ok()));
    scratch
        .precast(&["render", "--emit", "apply"])
        .says("cannot remove what rendering removes from Deployment shop/web")
        .exits(0);
}

#[test]
fn each_hunk_names_its_cause() {
    let scratch = Scratch::new(&[
        ("a.yaml", &format!("# head\n---\n{}", object("ConfigMap", "a", ""))),
        ("precast.yaml", &config("patches:\n- merge: {immutable: true}")),
    ]);
    let expected = "\
--- a.yaml\tConfigMap a
+++ a.yaml\tConfigMap a
@@ -4,3 +4,5 @@ --label x=z
 kind: ConfigMap
 metadata:
   name: a
+  labels:
+    x: z
@@ -6,3 +6,4 @@ patch 1 at precast.yaml:6
   name: a
   labels:
     x: z
+immutable: true
";
    assert_eq!(scratch.precast(&["diff", "--label", "x=z"]).ok(), expected);
}

#[test]
fn no_secret_value_is_shown() {
    let secret =
        |password: &str| object("Secret", "s", &format!("stringData:\n  password: {password}\n  # was {password}\n"));
    let scratch = Scratch::new(&[("in/a.yaml", &secret("hunter1"))]);
    let assert_hidden = |args: &[&str], expected: &str| {
        let run = scratch.precast(args);
        let shown = run.stdout + &run.stderr;
        assert!(shown.contains(expected) && !shown.contains("hunter"), "{shown}");
    };
    assert_hidden(&["diff", "in", "--label", "a=b"], "+    a: b");
    assert_hidden(&["render", "in", "--in-place", "--check", "--label", "a=b"], "+    a: b");
    assert_hidden(&["render", "in", "-o", "out", "--check"], "+  password: (hidden)");
    scratch.precast(&["render", "in", "-o", "out"]).ok();
    scratch.write("in/a.yaml", secret("hunter2"));
    assert_hidden(&["render", "in", "-o", "out", "--check"], "+  password: (hidden, new)");
    scratch.write("out/1_secret_s.yaml", secret("[hunter1"));
    assert_hidden(&["render", "in", "-o", "out", "--check"], "+kind: Secret");
    for broken in [
        "hunter1\n  password: hunter2",
        "'hunter1",
        "*hunter1",
        "hunter1: x",
        "!!int hunter1",
        "\"hunter\\q\"",
        "!hunter!x y",
    ] {
        scratch.write("in/a.yaml", secret(broken));
        assert_hidden(&["check", "in"], "in/a.yaml:");
    }
}

#[test]
fn terminal_escapes_in_names_stay_text() {
    let manifest = object("ConfigMap", r#""a\e[2J\nb""#, "");
    let scratch = Scratch::new(&[("a\u{1b}.yaml", &manifest)]);
    assert!(!scratch.precast(&["diff", "--label", "a=b"]).ok().contains('\u{1b}'));
    scratch.write("b.yaml", &manifest);
    assert!(
        !scratch.precast(&["render"]).refuses(r"ConfigMap a\u{1b}[2J\nb is defined twice").stderr.contains('\u{1b}')
    );
}
