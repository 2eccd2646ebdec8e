//! Flags and `precast.yaml`, resolved once into a [`Plan`].

mod file;
mod loaded;
mod options;
pub(crate) mod policies;
mod rules;

use std::path::PathBuf;

use globset::{GlobBuilder, GlobSet};

pub(crate) use file::schema;
pub(crate) use loaded::{FILE_NAME, Loaded};
pub use options::Options;
pub(crate) use options::time;

use crate::diagnostic::Diagnostic;
use crate::input::{Chart, Repository, Tools};
use crate::output::layout::Layout;
use crate::pipeline::Plan;
use crate::resource::KubeVersion;
use crate::resource::names::{is_dns_label, is_dns_subdomain, service_account};
use crate::stage::Context;
use crate::yaml::{Map, Placed, Value};

/// What a host knows of its target. Flags and the config come first.
#[derive(Clone, Debug, Default)]
pub(crate) struct Host {
    pub kube_version: Option<KubeVersion>,
    pub api_versions: Option<String>,
    pub namespace: Option<String>,
    pub release: Option<String>,
    /// Set where the host fixes the repository's root.
    pub repository: Option<Repository>,
}

/// Everything about a run but its input.
#[derive(Default)]
pub(crate) struct Settings {
    pub plan: Plan,
    pub namespace: Option<String>,
    /// The config's `inputs`.
    pub inputs: Vec<PathBuf>,
    pub excluded: Vec<(PathBuf, GlobSet)>,
    /// Paths with another job than holding manifests.
    pub skipped: Vec<PathBuf>,
    pub output: Option<PathBuf>,
    pub layout: Layout,
    pub allow_empty: bool,
    pub check_only: bool,
    pub tools: Tools,
}

/// The sources of settings, and the problems found in them.
struct Resolver<'a> {
    options: &'a Options,
    config: &'a Loaded,
    repository: &'a Repository,
    diagnostics: &'a mut Vec<Diagnostic>,
}

pub(crate) fn resolve(
    options: &Options,
    config: &Loaded,
    host: &Host,
    repository: &Repository,
    diagnostics: &mut Vec<Diagnostic>,
) -> Settings {
    let spec = &config.spec;
    let policies = policies::resolve(&options.policies, config, repository, diagnostics);
    let mut resolver = Resolver { options, config, repository, diagnostics };
    let configured_version = spec.kube_version.as_ref().and_then(|version| resolver.check(version, version.parse()));
    let kube_version = options.kube_version.or(configured_version).or(host.kube_version);
    let namespace =
        options.namespace.clone().or_else(|| resolver.namespace(&spec.namespace)).or(host.namespace.clone());
    let context = Context {
        cluster: options.cluster.clone().or(spec.cluster.clone()),
        kube_version,
        requester: options
            .requester
            .as_ref()
            .or(spec.requester.as_ref())
            .map(|name| user_info(name))
            .unwrap_or_default(),
        now: resolver.now(),
        ..Context::default()
    };
    let mut pod_security = spec.pod_security.clone();
    pod_security.location = config.locate(&crate::yaml::path!["spec", "podSecurity"]);
    let output = spec.output.as_ref().filter(|output| output.value != "-").and_then(|output| resolver.path(output));
    let flag_globs = options.exclude.iter().map(|glob| Placed { value: glob.clone(), path: Default::default() });
    Settings {
        inputs: spec.inputs.iter().filter_map(|input| resolver.path(input)).collect(),
        excluded: vec![
            (config.folder.clone(), resolver.globs(spec.exclude.iter().cloned())),
            (".".into(), resolver.globs(flag_globs)),
        ],
        skipped: output.iter().chain(&policies.paths).cloned().collect(),
        output,
        layout: spec.layout,
        allow_empty: options.allow_empty || spec.allow_empty,
        check_only: spec.check_only,
        tools: Tools {
            kustomize_args: options.kustomize_args.clone(),
            helm_args: options.helm_args.clone(),
            charts: spec.helm.iter().map(|chart| resolver.chart(chart)).collect(),
            release: host.release.clone(),
            namespace: namespace.clone(),
            kube_version,
            api_versions: host.api_versions.clone(),
            config: config.value.clone(),
        },
        namespace,
        plan: Plan { context, pod_security, ca: resolver.ca(), rules: resolver.rules(), policies },
    }
}

/// The UserInfo that the API server would make of a username.
fn user_info(username: &str) -> Value {
    let of_account = |(namespace, _)| ["system:serviceaccounts".into(), format!("system:serviceaccounts:{namespace}")];
    let groups = service_account(username).map(of_account).into_iter().flatten().chain(["system:authenticated".into()]);
    Map::from_iter([("username", Value::from(username)), ("groups", groups.map(Value::from).collect())]).into()
}

impl Resolver<'_> {
    /// Reports a failed check at the setting that it is about.
    fn check<T, U>(&mut self, setting: &Placed<T>, checked: Result<U, String>) -> Option<U> {
        let place = self.config.locate(&setting.path).filter(|_| !setting.path.is_empty());
        checked
            .map_err(|why| {
                self.diagnostics.push(Diagnostic::error("bad-config", why).at(place).help("correct the value"))
            })
            .ok()
    }

    fn path(&mut self, path: &Placed<String>) -> Option<PathBuf> {
        self.config.path(path, self.repository).map_err(|outside| self.diagnostics.push(outside)).ok()
    }

    fn name(&mut self, name: &Option<Placed<String>>, is_valid: fn(&str) -> bool, what: &str) -> Option<String> {
        let name = name.as_ref()?;
        let why = || format!("`{}` is not {what}, which takes lower-case letters, digits and `-`", name.value);
        self.check(name, is_valid(name).then(|| name.value.clone()).ok_or_else(why))
    }

    fn namespace(&mut self, name: &Option<Placed<String>>) -> Option<String> {
        self.name(name, is_dns_label, "a namespace name")
    }

    fn chart(&mut self, chart: &file::Helm) -> Chart {
        Chart {
            folder: chart.chart.as_ref().and_then(|folder| self.path(folder)),
            release: self.name(&chart.release_name, is_dns_subdomain, "a release name"),
            namespace: self.namespace(&chart.namespace),
            values: chart.values_files.iter().filter_map(|file| self.path(file)).collect(),
        }
    }

    /// As in a `.gitignore`, a glob with no `/` counts at any depth, and `*` stays within one name.
    fn globs(&mut self, patterns: impl Iterator<Item = Placed<String>>) -> GlobSet {
        let mut set = GlobSet::builder();
        for pattern in patterns {
            let text = pattern.trim_end_matches('/');
            let text = if text.contains('/') { text.trim_start_matches("./").to_owned() } else { format!("**/{text}") };
            // `dir/**` also takes the folder itself, which may be a chart.
            for text in [text.strip_suffix("/**"), Some(&text)].into_iter().flatten() {
                let glob = GlobBuilder::new(text).literal_separator(true).build();
                let Some(glob) = self.check(
                    &pattern,
                    glob.map_err(|error| format!("`{}` is not a glob: {}", pattern.value, error.kind())),
                ) else {
                    break;
                };
                set.add(glob);
            }
        }
        self.check(&Placed::<()>::default(), set.build().map_err(|error| error.to_string())).unwrap_or_default()
    }

    fn now(&mut self) -> jiff::Timestamp {
        self.options.now.map_or_else(clock, Ok).map_err(|error| self.diagnostics.push(error)).unwrap_or_default()
    }
}

/// The time where `--now` gives none.
pub(crate) fn clock() -> Result<jiff::Timestamp, Diagnostic> {
    let Some(text) = std::env::var("SOURCE_DATE_EPOCH").ok().filter(|text| !text.is_empty()) else {
        return Ok(jiff::Timestamp::now());
    };
    let time = text.trim().parse().ok().and_then(|seconds| jiff::Timestamp::from_second(seconds).ok());
    time.ok_or_else(|| {
        Diagnostic::error("bad-config", "SOURCE_DATE_EPOCH is not a number of seconds").help("correct the value")
    })
}
