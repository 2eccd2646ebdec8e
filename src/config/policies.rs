//! The flags and config keys that name policies, stand in for the cluster, and say what fails a run.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::HashMap;

use super::Loaded;
use crate::diagnostic::{Diagnostic, any_error};
use crate::input::{Repository, Walk, display, read_file, real};
use crate::policy::load::{given, objects_in};
use crate::policy::pod::Standard;
use crate::policy::{About, Delivery, Mocks};
use crate::record::Record;
use crate::resource::Resource;
use crate::stage::policies::{FailOn, Settings, Threshold, Undecided};
use crate::yaml::{Document, Placed, path};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Policies")]
pub(crate) struct Flags {
    /// Apply the policies, bindings and exceptions in this file or folder
    #[arg(long, value_name = "PATH")]
    policy: Vec<PathBuf>,
    /// Hold every workload to a Pod Security Standard, such as `restricted` or `baseline:v1.30`
    #[arg(long, value_name = "LEVEL[:VERSION]")]
    pod_security: Option<Standard>,
    /// What makes the exit status 1 [default: `audit` for check, else `enforce`]
    #[arg(long, value_name = "WHAT")]
    fail_on: Option<FailOn>,
    /// What follows when an enforced rule of a given policy needs a cluster [default: block]
    #[arg(long, value_name = "WHAT")]
    undecided: Option<Undecided>,
    /// Tolerate the violations that `precast check --record` listed in this file
    #[arg(long, value_name = "FILE")]
    baseline: Option<PathBuf>,
    /// PolicyExceptions, in a file or folder
    #[arg(long, short = 'e', alias = "exceptions", value_name = "PATH", value_delimiter = ',')]
    exception: Vec<PathBuf>,
    /// A Kyverno Values file: variables, namespace labels and mocked context entries
    #[arg(long, short = 'f', alias = "values", value_name = "FILE")]
    values_file: Vec<PathBuf>,
    /// Set a Kyverno variable
    #[arg(long, short = 's', value_name = "KEY=VALUE", value_delimiter = ',', value_parser = setting)]
    set: Vec<(String, String)>,
    /// A Kyverno UserInfo file: the requester and its roles
    #[arg(long, short = 'u', alias = "user-info", value_name = "FILE")]
    userinfo: Option<PathBuf>,
    /// A Kyverno Context file, or plain objects: all that the cluster holds of their kinds
    #[arg(long, value_name = "PATH")]
    context_file: Vec<PathBuf>,
    /// Objects that the cluster holds, such as policy parameters and clone sources
    #[arg(long, aliases = ["target-resource", "target-resources"], value_name = "PATH", value_delimiter = ',')]
    parameter_resource: Vec<PathBuf>,
    /// The record that `check` is about to write. It may be the baseline, and then need not exist yet.
    #[arg(skip)]
    pub record: Option<PathBuf>,
}

fn setting(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.trim().into(), value.trim().into())).ok_or("write KEY=VALUE")
}

/// Reads the files that flags and the config name.
struct Reader<'a> {
    config: &'a Loaded,
    repository: &'a Repository,
    diagnostics: &'a mut Vec<Diagnostic>,
    /// Every path that was named.
    paths: Vec<PathBuf>,
}

pub(crate) fn resolve(
    flags: &Flags,
    config: &Loaded,
    repository: &Repository,
    diagnostics: &mut Vec<Diagnostic>,
) -> Settings {
    let spec = &config.spec;
    let mut reader = Reader { config, repository, diagnostics, paths: flags.record.iter().cloned().collect() };
    let mut mocks = reader.mocks(flags);
    let policy_paths = reader.paths(&spec.policies, flags.policy.iter().chain(&flags.exception));
    let given = reader.policies(&policy_paths, &mut mocks);
    let baseline = reader.paths(spec.baseline.as_slice(), &flags.baseline).pop();
    let is_to_come = |path: &PathBuf| !path.exists() && flags.record.as_deref().map(real) == Some(real(path));
    let baseline = baseline.filter(|path| !is_to_come(path)).and_then(|path| {
        let record = read_file(&path).map_err(|error| vec![error]).and_then(|source| Record::parse(&source));
        record.map_err(|problems| reader.diagnostics.extend(problems)).ok()
    });
    Settings {
        given,
        level: flags.pod_security,
        mocks: Arc::new(mocks),
        threshold: Threshold {
            fail_on: flags.fail_on.or(spec.fail_on),
            undecided: flags.undecided.or(spec.undecided).unwrap_or_default(),
            baseline: Arc::new(baseline.unwrap_or_default().into_baseline()),
        },
        lists_everything: false,
        paths: reader.paths,
    }
}

impl Reader<'_> {
    /// The config's paths, then those of the flags.
    fn paths<'f>(
        &mut self,
        configured: &[Placed<String>],
        flags: impl IntoIterator<Item = &'f PathBuf>,
    ) -> Vec<PathBuf> {
        let configured = configured.iter().map(|path| self.config.path(path, self.repository));
        let paths = configured.chain(flags.into_iter().cloned().map(Ok));
        let paths: Vec<_> =
            paths.filter_map(|path| path.map_err(|outside| self.diagnostics.push(outside)).ok()).collect();
        self.paths.extend(paths.iter().cloned());
        paths
    }

    /// The documents that are not empty, file by file.
    fn files(&mut self, paths: &[PathBuf]) -> Vec<Vec<Arc<Document>>> {
        if paths.is_empty() {
            return Vec::new();
        }
        let mut repository = self.repository.clone();
        paths.iter().for_each(|path| repository.include(path));
        let mut files =
            Walk { repository: &repository, excluded: &[], skipped: &[], tools: None }.read(paths, self.diagnostics);
        files.iter_mut().for_each(|documents| documents.retain(|document| !document.value().is_null()));
        files
    }

    fn documents<'f>(
        &mut self,
        configured: &[Placed<String>],
        flags: impl IntoIterator<Item = &'f PathBuf>,
    ) -> Vec<Arc<Document>> {
        let paths = self.paths(configured, flags);
        self.files(&paths).concat()
    }

    fn mocks(&mut self, flags: &Flags) -> Mocks {
        let (mut mocks, spec) = (Mocks::default(), &self.config.spec);
        for document in self.documents(&spec.values_files, &flags.values_file) {
            mocks.read_values(&document, &[], self.diagnostics);
        }
        flags.set.iter().for_each(|(key, value)| mocks.values.set(key, value.as_str().into()));
        for document in self.documents(spec.user_info.as_slice(), &flags.userinfo) {
            mocks.read_user_info(&document, self.diagnostics);
        }
        for document in self.documents(&spec.context_files, &flags.context_file) {
            if !mocks.read_context(&document, self.diagnostics).is_empty() {
                let error = Diagnostic::error("bad-side-file", "only a suite reads `crds`")
                    .at(document.locate(&path!["spec", "crds"]));
                self.diagnostics.push(error.help("name the CRD files as context files of their own"));
            }
        }
        for document in self.documents(&spec.parameter_resources, &flags.parameter_resource) {
            objects_in(&document).for_each(|object| mocks.add_object(object));
        }
        mocks
    }

    fn policies(&mut self, paths: &[PathBuf], mocks: &mut Mocks) -> Vec<Resource> {
        let problems_before = self.diagnostics.len();
        let policies = given(&self.files(paths), mocks, self.diagnostics);
        if !any_error(&self.diagnostics[problems_before..]) {
            self.diagnostics.extend(paths.iter().filter_map(|path| holds_no_policy(path, &policies)));
        }
        let mut seen = HashMap::default();
        for policy in policies.iter().filter(|policy| policy.kind() != "PolicyException") {
            let name = About::of(policy, Delivery::Given).full_name();
            if let Some(first) = seen.insert((policy.kind(), name.clone()), policy) {
                let at = path!["metadata", "name"];
                let repeat = Diagnostic::warning(
                    "repeated-policy",
                    format!("{} {name} is given twice, and both apply", policy.kind()),
                );
                self.diagnostics.push(
                    repeat.at(policy.locate(&at)).related(first.locate(&at), "also here").help("rename or remove one"),
                );
            }
        }
        policies
    }
}

/// With a wrong path, nothing would be checked and all would seem well.
fn holds_no_policy(path: &Path, policies: &[Resource]) -> Option<Diagnostic> {
    let files = policies.iter().filter_map(|policy| policy.document()).map(|document| document.source().path());
    let is_inside = |file: Option<&Path>| file.is_none_or(|file| file.starts_with(path));
    let is_really_inside = |file: Option<&Path>| file.is_some_and(|file| real(file).starts_with(real(path)));
    (!files.clone().any(is_inside) && !files.clone().any(is_really_inside)).then(|| {
        Diagnostic::error("no-policies", format!("found no policy in `{}`", display(path)))
            .help("name a file or folder with Kyverno policies, admission policies or PodSecurityPolicies")
    })
}
