//! The real hosts. Each must give the objects that the command line gives.
//!
//! They need `helm` (version 4) and `helm3` on `PATH`, beside the other tools.

mod common;

use std::os::unix::fs::symlink;
use std::process::Command;

use common::{BINARY, Run, Scratch, checkout, config, documents, object, offline, path_with_precast, run};
use precast::yaml::Value;

const FUNCTION: &str = "  annotations:\n    config.kubernetes.io/function: 'exec: {path: precast}'\nspec:";

fn sorted(mut objects: Vec<Value>) -> Vec<Value> {
    objects.sort_by_key(|object| (object["kind"].text().to_owned(), object["metadata"]["name"].text().to_owned()));
    objects
}

fn objects(run: Run) -> Vec<Value> {
    sorted(documents(&run.ok()))
}

fn tool(scratch: &Scratch, line: &str) -> Run {
    let mut command = offline("bash");
    command.args(["-euc", line]).current_dir(scratch.path("")).env("CHECKOUT", checkout(""));
    // Tools keep caches and settings in the home folder, which must not be inside the repository.
    let home = Scratch::new(&[(
        ".gitconfig",
        "[user]\nname = test\nemail = test@example.com\n[init]\ndefaultBranch = main\n",
    )]);
    run(command.env("HOME", home.path("")).env_remove("XDG_CACHE_HOME"), "")
}

/// The platform example without its Cluster, which a KRM run would keep, and what the command line makes of it.
fn platform() -> (Scratch, Vec<Value>) {
    let scratch = Scratch::copy_of("examples/platform");
    std::fs::remove_file(scratch.path("manifests/cluster.yaml")).unwrap();
    let spec =
        scratch.read("precast.yaml").replace("cluster: prod", "podSecurity: {defaultTemplate: restricted-noroot}");
    scratch.write("precast.yaml", spec.replace("\nspec:", &format!("\n{FUNCTION}")));
    let expected = objects(scratch.precast(&["render"]));
    assert!(expected.len() > 10);
    (scratch, expected)
}

fn kustomized(scratch: &Scratch) {
    let files: Vec<_> = scratch.files("manifests").into_keys().map(|name| format!("manifests/{name}")).collect();
    scratch.write("kustomization.yaml", format!("resources: {files:?}\ntransformers: [precast.yaml]\n"));
}

const BUILD: &str = "kustomize build --enable-alpha-plugins --enable-exec";

#[test]
#[ignore = "needs kustomize"]
fn kustomize_runs_the_function() {
    let (scratch, expected) = platform();
    kustomized(&scratch);
    assert_eq!(objects(tool(&scratch, BUILD)), expected);
    let spec = scratch.read("precast.yaml");
    scratch.write("precast.yaml", spec.clone() + "  checkOnly: true\n");
    assert!(!tool(&scratch, BUILD).ok().contains("env: prod"));
    scratch.write("manifests/shop/web.yaml", scratch.read("manifests/shop/web.yaml").replace("1.8.2", "latest"));
    assert_eq!(tool(&scratch, BUILD).says("Pin the image").exits(1).stdout, "");
}

#[test]
#[ignore = "needs kubectl"]
fn kubectl_kustomize_runs_the_exec_plugin() {
    let (scratch, expected) = platform();
    kustomized(&scratch);
    scratch.write("precast.yaml", scratch.read("precast.yaml").replace(FUNCTION, "spec:"));
    scratch.write(".plugins/precast/v1/render/.keep", "");
    symlink(BINARY, scratch.path(".plugins/precast/v1/render/Render")).unwrap();
    assert_eq!(
        objects(tool(&scratch, "KUSTOMIZE_PLUGIN_HOME=$PWD/.plugins kubectl kustomize --enable-alpha-plugins")),
        expected
    );
}

#[test]
#[ignore = "needs kustomize"]
fn a_listed_config_applies_once_and_generated_names_survive() {
    let scratch = Scratch::copy_of("examples/kustomize");
    let append = "  patches: [{match: {kinds: Deployment}, json: [{op: add, path: /spec/template/spec/containers/-, value: {name: side}}]}]\n";
    scratch.write("overlay/precast.yaml", scratch.read("overlay/precast.yaml") + append);
    let built = objects(tool(&scratch, &format!("{BUILD} overlay")));
    let containers = &built[1]["spec"]["template"]["spec"]["containers"];
    assert!(built[0]["metadata"]["name"].text().starts_with("web-"));
    assert_eq!(
        (&containers[0]["envFrom"][0]["configMapRef"]["name"], containers.items().len()),
        (&built[0]["metadata"]["name"], 2)
    );
    for line in [
        "precast render overlay",
        "precast render . --config overlay/precast.yaml",
        "precast render overlay --kustomize-arg=--enable-alpha-plugins --kustomize-arg=--enable-exec",
    ] {
        assert_eq!(objects(tool(&scratch, line)), built, "{line}");
    }
}

#[test]
#[ignore = "needs kustomize, kubectl and helm"]
fn tools_are_found_confined_and_quoted() {
    let scratch = Scratch::new(&[
        ("outside/kustomization.yaml", "resources: []\n"),
        ("repo/app/a.yaml", &object("ConfigMap", "a", "")),
        ("repo/.git/HEAD", ""),
    ]);
    let render = |kustomization: &str, prefix: &str| {
        scratch.write("repo/app/kustomization.yaml", kustomization);
        tool(&scratch, &format!("{prefix} {BINARY} render repo/app"))
    };
    render("resources: [gone.yaml]\n", "").refuses("kustomize could not build repo/app").says("gone.yaml");
    render("resources: [../../outside]\n", "").refuses("leads outside the repository");
    render("resources: [a.yaml]\n", "PATH=/nowhere").refuses("install kustomize");
    assert!(
        render("resources: [a.yaml]\n", "mkdir bin; ln -s $(command -v kubectl) bin; PATH=$PWD/bin")
            .ok()
            .contains("name: a")
    );
    scratch.write("repo/app/run.yaml", "apiVersion: x/v1\nkind: X\nmetadata:\n  name: x\n  annotations: {config.kubernetes.io/function: 'exec: {path: touch, args: [ran]}'}\n");
    render("resources: [a.yaml]\ntransformers: [run.yaml]\n", "").refuses("kustomize could not build");
    assert!(!scratch.path("repo/app/ran").exists());

    let chart = Scratch::copy_of("examples/helm");
    chart.write("precast.yaml", chart.read("precast.yaml").replace("values-prod.yaml", "'a,b.yaml'"));
    chart.write("a,b.yaml", "greeting: comma\n");
    assert!(tool(&chart, "precast render").ok().contains("comma"));
    symlink(scratch.path("repo/app/a.yaml"), chart.path("chart/templates/a.yaml")).unwrap();
    tool(&chart, "precast render").refuses("leads outside the repository");
}

const HELM_3: &str =
    "helm3 template shop chart -n shop --post-renderer precast --post-renderer-args render --post-renderer-args -";
const HELM_4: &str =
    "helm plugin install $CHECKOUT/hosts/helm >&2; helm template shop chart -n shop --post-renderer precast";

#[test]
#[ignore = "needs Helm 3 and 4"]
fn helm_runs_the_post_renderer() {
    let (scratch, expected) = platform();
    scratch.write("chart/Chart.yaml", "apiVersion: v2\nname: shop\nversion: 1.0.0\n");
    scratch
        .files("manifests")
        .iter()
        .for_each(|(name, bytes)| scratch.write(&format!("chart/templates/{name}"), bytes));
    for helm in [HELM_3, HELM_4] {
        assert_eq!(
            objects(tool(&scratch, &format!("{helm} --post-renderer-args --config=precast.yaml"))),
            expected,
            "{helm}"
        );
        let failed = tool(
            &scratch,
            &format!("{helm} --post-renderer-args --ca-dir=policies --post-renderer-args --diagnostics-file=log"),
        );
        assert_eq!(failed.exits(1).stdout, "");
        assert!(scratch.read("log").contains("error[ca-missing]"));
    }
}

#[test]
#[ignore = "needs Helm 4"]
fn hooks_are_rendered_by_the_plugin_as_by_the_command() {
    let scratch = Scratch::copy_of("examples/helm");
    let expected = objects(tool(&scratch, "precast render"));
    assert_eq!(
        (expected[0]["data"]["greeting"].text(), expected[1]["metadata"]["labels"]["env"].text()),
        ("welcome", "prod")
    );
    assert_eq!(
        objects(tool(&scratch, &format!("{HELM_4} -f values-prod.yaml --post-renderer-args --config=precast.yaml"))),
        expected
    );
}

#[test]
#[ignore = "needs Argo CD, Redis and grpcurl"]
fn argo_cd_runs_the_plugin_and_reads_an_output_folder() {
    let (scratch, expected) = platform();
    let labelled = objects(scratch.precast(&["render", "--label", "example.com/team=shop"]));
    scratch.precast(&["render", "-o", "rendered"]).ok();
    scratch.write("escape/precast.yaml", config("inputs: [../..]"));
    tool(&scratch, "cp -R $CHECKOUT/examples/kustomize . && git init -q && git add . && git commit -qm all").ok();
    let plugin = serde_json::json!({"parameters": [{"name": "labels", "map": {"map": {"example.com/team": "shop"}}}]});
    for (name, path, plugin) in [
        ("plugin", ".", Some(plugin)),
        ("folder", "rendered", None),
        ("overlay", "kustomize/overlay", None),
        ("escape", "escape", None),
    ] {
        let source = serde_json::json!({"path": path, "plugin": plugin});
        let repo = serde_json::json!({"repo": format!("file://{}", scratch.path("").display())});
        let request = serde_json::json!({"repo": repo, "revision": "main", "noCache": true, "kubeVersion": "v1.24.17-eks-1", "namespace": "shop", "applicationSource": source});
        scratch.write(&format!(".asked/{name}"), request.to_string());
    }
    tool(&scratch, "$CHECKOUT/tools/ask-argocd .asked/*").ok();
    let answer = |name: &str| {
        assert_eq!(scratch.read(&format!(".asked/{name}.err")), "");
        let answer = documents(&scratch.read(&format!(".asked/{name}.out"))).remove(0);
        (
            answer["sourceType"].text().to_owned(),
            sorted(answer["manifests"].items().iter().flat_map(|text| documents(text.text())).collect()),
        )
    };
    assert_eq!(answer("plugin"), ("Plugin".into(), labelled));
    assert_eq!(answer("folder"), ("Directory".into(), expected));
    assert_eq!(answer("overlay"), ("Plugin".into(), objects(tool(&scratch, "precast render kustomize/overlay"))));
    assert!(scratch.read(".asked/escape.err").contains("leads outside the repository"));
}

#[test]
#[ignore = "needs kustomize"]
fn the_sidecar_patch_applies() {
    let scratch = Scratch::copy_of("examples/argocd");
    scratch.write("install.yaml", "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: argocd-repo-server}\nspec: {template: {spec: {containers: [{name: server}]}}}\n");
    let patched = objects(tool(&scratch, "cp $CHECKOUT/hosts/argocd/sidecar-patch.yaml . && kustomize build"));
    assert_eq!(patched[0]["spec"]["template"]["spec"]["containers"].items().len(), 2);
}

#[test]
#[ignore = "needs root, to change user and mount"]
fn the_plugin_runs_as_uid_999_on_a_read_only_tree() {
    let (scratch, expected) = platform();
    let script = format!(
        "cp {BINARY} .precast; chmod -R a+rX .; mount --bind -o ro \"$PWD\" \"$PWD\"; cd \"$PWD\"; ! touch probe 2>/dev/null; exec setpriv --reuid 999 --regid 999 --clear-groups env -i ./.precast argocd"
    );
    assert_eq!(
        objects(run(
            Command::new("unshare").args(["--mount", "--net", "bash", "-euc", &script]).current_dir(scratch.path("")),
            ""
        )),
        expected
    );
}

#[test]
#[ignore = "needs Flux"]
fn flux_reads_an_output_folder() {
    let (scratch, expected) = platform();
    scratch.write("flux.yaml", "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: shop, namespace: flux-system}\nspec: {interval: 1m, prune: true, sourceRef: {kind: GitRepository, name: shop}}\n");
    let mut built = objects(tool(
        &scratch,
        "precast render -o out; flux build kustomization shop --path out --kustomization-file flux.yaml --dry-run",
    ));
    for object in &mut built {
        for key in ["name", "namespace"] {
            object
                .remove(&[
                    "metadata".into(),
                    "labels".into(),
                    format!("kustomize.toolkit.fluxcd.io/{key}").as_str().into(),
                ])
                .unwrap();
        }
    }
    assert_eq!(built, expected);
}

#[test]
#[ignore = "needs kube-apiserver"]
fn one_kubectl_apply_takes_the_stream_and_the_folder() {
    let scratch = Scratch::copy_of("examples/platform");
    // Without its server, the APIService would fail kubectl's discovery.
    std::fs::remove_file(scratch.path("manifests/webhook/metrics.yaml")).unwrap();
    let count = documents(&scratch.precast(&["render"]).ok()).len();
    for script in ["precast render | kubectl apply -f -", "precast render -o out; kubectl apply -f out"] {
        assert_eq!(
            run(common::with_apiserver("1.24", script).current_dir(scratch.path("")), "")
                .ok()
                .matches(" created\n")
                .count(),
            count
        );
    }
}

#[test]
#[ignore = "needs pre-commit"]
fn a_commit_stops_until_its_output_is_current_and_tracked() {
    let scratch = Scratch::copy_of("examples/pre-commit");
    let hooks = Scratch::new(&[(
        ".pre-commit-hooks.yaml",
        &std::fs::read_to_string(checkout(".pre-commit-hooks.yaml")).unwrap(),
    )]);
    let revision = tool(&hooks, "git init -q; git add .; git commit -qm hooks; git rev-parse HEAD").ok();
    let use_hook = |id: &str| {
        scratch.write(
            ".pre-commit-config.yaml",
            format!(
                "repos:\n- repo: {}\n  rev: '{}'\n  hooks: [{{id: {id}}}]\n",
                hooks.path("").display(),
                revision.trim()
            ),
        )
    };
    let commit = |staging: &str| tool(&scratch, &format!("{staging}; git commit -qm change"));
    tool(&scratch, "git init -q; pre-commit install").ok();
    commit("git add .").says("wrote 1 file").exits(1);
    commit("true").says("is untracked").exits(1);
    commit("git add .").ok();

    use_hook("precast-render-system");
    scratch.write("manifests/a.yaml", object("ConfigMap", "a", ""));
    commit("git add .pre-commit-config.yaml").ok();
    commit("git add .").says("wrote 1 file").exits(1);
    commit("git add .").ok();
    commit("git rm -q manifests/a.yaml").says("removed 1").exits(1);
    commit("git add .").ok();

    use_hook("precast-render-check-system");
    commit("sed -i s/prod/dev/ precast.yaml; git add .").says("+    env: dev").exits(1);
    commit("precast render; git add .").ok();
    use_hook("precast-check-system");
    commit("echo 'kind: [' > manifests/b.yaml; git add .").says("error[syntax]").exits(1);
}

/// Builds precast again, elsewhere. The three builds share one target folder, and optimise nothing.
#[test]
#[ignore = "needs pre-commit and the crate registry, and builds precast three times"]
fn it_installs_from_a_package_from_git_and_as_a_hook() {
    let (scratch, example) = (Scratch::new(&[]), Scratch::copy_of("examples/platform"));
    let script = r#"
        git init -q source; git -C "$CHECKOUT" ls-files -z | (cd "$CHECKOUT" && xargs -0 cp --parents -t "$OLDPWD/source")
        git -C source add .; git -C source -c user.name=test -c user.email=test@example.com commit -qm source
        cargo install -q --locked --git "file://$PWD/source" --root from-git precast
        (cd source; cargo package -q --locked --no-verify)
        tar xf target/package/precast-*.crate
        cargo install -q --locked --path precast-*/ --root from-package
        from-git/bin/precast render source/examples/platform > git.yaml
        from-package/bin/precast render precast-*/examples/platform > package.yaml
        git init -q user; cp -R "$EXAMPLE"/. user; cd user; echo '  output: out' >> precast.yaml; git add .
        ! PRE_COMMIT_HOME=$PWD/../hooks pre-commit try-repo ../source precast-render --all-files >&2"#;
    let mut command = Command::new("bash");
    command.args(["-euc", script]).current_dir(scratch.path("")).envs([
        ("CHECKOUT", checkout("")),
        ("EXAMPLE", example.path("")),
        ("CARGO_TARGET_DIR", scratch.path("target")),
    ]);
    command.envs([
        ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "0"),
        ("CARGO_PROFILE_RELEASE_LTO", "off"),
        ("CARGO_PROFILE_RELEASE_CODEGEN_UNITS", "16"),
    ]);
    run(command.env("PATH", path_with_precast()), "").says("review the changes").exits(0);
    let expected = example.precast(&["render"]).ok();
    assert!(scratch.read("git.yaml") == expected && scratch.read("package.yaml") == expected);
    assert_eq!(scratch.files("user/out").len(), documents(&expected).len() + 1);
}
