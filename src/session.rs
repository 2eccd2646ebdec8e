//! Gathers what the pipeline needs from the outside: the config, the input and the CA files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::config::{self, Host, Loaded, Options, Settings};
use crate::diagnostic::{Diagnostic, any_error};
use crate::input::{Repository, Walk, display, read_file, real};
use crate::pipeline::{self, Outcome};
use crate::resource::{CONFIG_API_VERSION, Resource, ResourceSet};
use crate::stage::{Context, ca};
use crate::yaml::Document;

pub(crate) struct Session {
    pub settings: Settings,
    pub config: Loaded,
    pub repository: Repository,
    /// The paths to read.
    pub inputs: Vec<PathBuf>,
    /// What was wrong with the flags, the config and the input.
    pub diagnostics: Vec<Diagnostic>,
    /// A host that sends its own objects may send none.
    expects_objects: bool,
}

impl Session {
    /// Uses `--config`, else the config in the first of `paths`, else with no paths the one in the working folder.
    pub fn open(paths: &[PathBuf], options: &Options, host: &Host) -> Self {
        let mut diagnostics = Vec::new();
        let first = paths.first().map_or(Path::new("."), PathBuf::as_path);
        let file = options.config.clone().or_else(|| {
            let found = Loaded::find(first)?;
            let mut around = host.repository.clone().unwrap_or_default();
            around.include(&found);
            around.confine(Path::new(""), &found).map_err(|outside| diagnostics.push(outside)).ok()
        });
        if let (None, Some(nearby)) = (&file, Loaded::find(Path::new("")).filter(|_| diagnostics.is_empty())) {
            let message = format!("{} is not applied, as a config counts only in the first PATH", display(&nearby));
            diagnostics.push(Diagnostic::note("unused-config", message).help("to apply it, pass it with `--config`"));
        }
        let config = file.as_ref().map(|file| Loaded::read(file, &mut diagnostics)).unwrap_or_default();
        // A config that does not parse would be reported again, as a manifest.
        let unparsed = file.filter(|_| config.value.is_null());
        let mut session = Self::with_config(config, paths, options, host, diagnostics);
        session.settings.skipped.extend(unparsed);
        session
    }

    pub fn with_config(
        config: Loaded,
        paths: &[PathBuf],
        options: &Options,
        host: &Host,
        mut diagnostics: Vec<Diagnostic>,
    ) -> Self {
        let mut repository = host.repository.clone().unwrap_or_default();
        let own_folder = (paths.is_empty() || !config.value.is_null()).then_some(&config.folder);
        paths.iter().chain(own_folder).chain(&options.ca_dir).for_each(|path| repository.include(path));
        let settings = config::resolve(options, &config, host, &repository, &mut diagnostics);
        // The config's own folder stands for the inputs that it lists.
        let configured =
            || if config.spec.inputs.is_empty() { vec![config.folder.clone()] } else { settings.inputs.clone() };
        let names_config =
            |path: &PathBuf| Loaded::find(path).is_some_and(|file| real(&file.join("..")) == real(&config.folder));
        let inputs = match paths.split_first() {
            None if config.spec.inputs.is_empty() => vec![".".into()],
            None => configured(),
            Some((first, rest)) if !config.value.is_null() && names_config(first) => [&configured(), rest].concat(),
            Some(_) => paths.to_vec(),
        };
        Self { settings, config, repository, inputs, diagnostics, expects_objects: false }
    }

    pub fn reads_stdin(&self) -> bool {
        self.inputs.iter().any(|path| path == Path::new("-"))
    }

    /// The documents of each input file.
    pub fn read_files(&mut self) -> Vec<Vec<Arc<Document>>> {
        let Settings { excluded, skipped, tools, .. } = &self.settings;
        let walk = Walk { repository: &self.repository, excluded, skipped, tools: Some(tools) };
        let files = walk.read(&self.inputs, &mut self.diagnostics);
        let is_other_config = |document: &&Arc<Document>| {
            document.value()["kind"].text() == "Render"
                && document.value()["apiVersion"].text() == CONFIG_API_VERSION
                && document.value()["spec"] != self.config.value["spec"]
        };
        self.diagnostics.extend(files.iter().flatten().filter(is_other_config).map(|document| {
            let warning = Diagnostic::warning("unused-config", "this config is not applied").at(document.locate(&[]));
            warning.help("name its folder as the first PATH, pass it with `--config`, or leave it out with `--exclude`")
        }));
        files
    }

    /// The objects in the inputs.
    pub fn read(&mut self) -> ResourceSet {
        let files = self.read_files();
        self.expects_objects = !self.settings.allow_empty;
        self.take(files)
    }

    /// The objects in `files`, which came another way.
    pub fn take(&mut self, files: Vec<Vec<Arc<Document>>>) -> ResourceSet {
        let set = ResourceSet::new(files, self.settings.namespace.as_deref(), &mut self.diagnostics);
        self.read_certificates(&set);
        set
    }

    pub fn read_certificates(&mut self, set: &ResourceSet) {
        read_certificates(&mut self.settings.plan.ca, &self.repository, set);
    }

    /// What given policies write may ask for a CA file that nothing else did. The pipeline then runs again with it.
    fn run_pipeline(&self, context: &Context, set: ResourceSet) -> Outcome {
        if !self.settings.plan.policies.writes() {
            return pipeline::run(&self.settings.plan, context, set);
        }
        let mut plan = self.settings.plan.clone();
        loop {
            let (outcome, known) = (pipeline::run(&plan, context, set.clone()), plan.ca.files.len());
            read_certificates(&mut plan.ca, &self.repository, &outcome.set);
            if plan.ca.files.len() == known {
                return outcome;
            }
        }
    }

    /// Runs the pipeline. The outcome's diagnostics start with the session's.
    pub fn render(&mut self, set: ResourceSet) -> Outcome {
        let mut outcome = self.render_for(&self.settings.plan.context, set);
        outcome.diagnostics.splice(0..0, self.diagnostics.drain(..));
        outcome
    }

    /// Runs the pipeline for one of several targets. The session keeps its own diagnostics.
    pub fn render_for(&self, context: &Context, set: ResourceSet) -> Outcome {
        let mut outcome = self.run_pipeline(context, set);
        let is_output =
            |resource: &Resource| resource.removed_by().is_none() && (context.in_place || !resource.is_omitted());
        if self.expects_objects
            && !outcome.set.all().iter().any(is_output)
            && !any_error(&self.diagnostics)
            && !any_error(&outcome.diagnostics)
        {
            let places: Vec<_> = self.inputs.iter().map(|path| display(path)).collect();
            let error = Diagnostic::error(
                "no-objects",
                format!("found no Kubernetes object to render in `{}`", places.join("`, `")),
            );
            outcome.diagnostics.push(
                error.help("check the path; an empty render would prune everything, so it needs `--allow-empty`"),
            );
        }
        outcome
    }
}

fn read_certificates(settings: &mut ca::Settings, repository: &Repository, set: &ResourceSet) {
    for candidates in ca::files_wanted(settings, set) {
        for file in candidates {
            if settings.files.contains_key(&file) {
                break;
            }
            let confined = repository.confine(Path::new(""), &file);
            if confined.as_ref().map_or(true, |path| path.is_file()) {
                settings.files.insert(file, confined.and_then(|path| read_file(&path)));
                break;
            }
        }
    }
}
