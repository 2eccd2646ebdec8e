//! Kyverno's `validate.podSecurity`: a standard, less the controls that the rule or an exception excludes.

use super::standards::{Breach, Standard, control_names, distinct};
use super::view::{Pod, Violation, summary};
use crate::diagnostic::closest;
use crate::resource::pod;
use crate::wildcard::any_matches;
use crate::yaml::{Path, Step, Str, Value, path};

/// The newest standards that Kyverno 1.17 knows.
const KYVERNO_MINOR: u32 = 34;

/// What is wrong, and where below the compiled value.
type Problem = (Path, String);

/// Part of one control that pods need not meet.
#[derive(Clone, Debug)]
pub(crate) struct Exclusion {
    control: Str,
    /// With none it covers the pod's own fields, and with some only those of matching containers.
    images: Vec<Str>,
    /// Empty for every field of the control.
    field: Str,
    /// Empty for every value.
    values: Vec<Str>,
}

fn check_keys(map: &Value, known: &[&str]) -> Result<(), Problem> {
    match map.entries().find(|(key, _)| !known.contains(&key.as_str())) {
        Some((key, _)) => Err((path![key], format!("`{key}` is none of {}", known.join(", ")))),
        None => Ok(()),
    }
}

/// A field as Kyverno spells it, with `*` for every run of digits, even inside an annotation's key.
fn spelled(path: &Path) -> String {
    let mut text = String::new();
    for step in path.iter() {
        match step {
            Step::Index(_) => text.push_str("[*]"),
            Step::Key(key) if key.contains('/') => text.extend(["[", key, "]"]),
            Step::Key(key) => text.extend([if text.is_empty() { "" } else { "." }, key]),
        }
    }
    let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    runs.map(|run| if run[0].is_ascii_digit() { "*".into() } else { String::from_utf8_lossy(run) }).collect()
}

impl Exclusion {
    /// Reads a rule's `exclude` or an exception's `podSecurity`.
    pub fn compile_all(list: &Value) -> Result<Vec<Self>, Problem> {
        let compile = |(index, item)| Self::compile(item).map_err(|(at, message)| (path![index].join(&at), message));
        list.items().iter().enumerate().map(compile).collect()
    }

    fn compile(item: &Value) -> Result<Self, Problem> {
        check_keys(item, &["controlName", "images", "restrictedField", "values"])?;
        let control = item["controlName"].text();
        if !control_names().any(|known| known == control) {
            let hint = closest(control, control_names())
                .map_or_else(String::new, |known| format!("; did you mean `{known}`?"));
            return Err((path!["controlName"], format!("`{control}` is not a Pod Security control{hint}")));
        }
        let texts = |key: &str| item[key].items().iter().map(super::view::as_text).collect();
        Ok(Self {
            control: control.into(),
            images: texts("images"),
            field: item["restrictedField"].text().into(),
            values: texts("values"),
        })
    }

    fn names(&self, breach: &Breach) -> bool {
        self.control == breach.control
            && (self.field.is_empty() || self.field == spelled(&breach.violation.path))
            && (self.values.is_empty() || breach.values.iter().all(|value| any_matches(&self.values, value)))
    }

    fn covers(&self, breach: &Breach) -> bool {
        breach.image.map_or(self.images.is_empty(), |image| any_matches(&self.images, image)) && self.names(breach)
    }
}

/// One `validate.podSecurity`.
#[derive(Clone, Debug)]
pub(crate) struct PodSecurityRule {
    standard: Standard,
    exclusions: Vec<Exclusion>,
}

impl PodSecurityRule {
    pub fn compile(rule: &Value) -> Result<Self, Problem> {
        check_keys(rule, &["level", "version", "exclude"])?;
        let mut problem = None;
        let given = [Some(rule["level"].text()), Some(rule["version"].text()).filter(|text| !text.is_empty())];
        let standard = Standard::default()
            .overridden(given, |part, message| problem = Some((path![["level", "version"][part]], message)));
        let exclusions =
            Exclusion::compile_all(&rule["exclude"]).map_err(|(at, message)| (path!["exclude"].join(&at), message))?;
        problem.map_or(Ok(Self { standard, exclusions }), Err)
    }

    /// What neither the rule nor `extra` excludes, with paths from the root of `object`. `None` if it holds no pod.
    pub fn violations(&self, object: &Value, extra: &[Exclusion]) -> Option<Vec<Violation>> {
        let (root, template) = pod::template(object)?;
        let mut breaches = self.breaches(template);
        for exclusion in self.exclusions.iter().chain(extra) {
            breaches.retain(|breach| !exclusion.covers(breach));
            if exclusion.images.is_empty() && breaches.iter().any(|breach| breach.control == exclusion.control) {
                self.excuse_one_container(exclusion, template, &mut breaches);
            }
        }
        Some(distinct(breaches).into_iter().map(|violation| violation.under(&root)).collect())
    }

    /// Kyverno runs every control that it knows, even for a version that is older than the control.
    fn breaches<'a>(&self, pod: &'a Value) -> Vec<Breach<'a>> {
        self.standard.on_server(Some(KYVERNO_MINOR)).breaches(Pod::new(pod), Some(KYVERNO_MINOR))
    }

    /// Kyverno tries a pod-level exclusion on the pod with one blank container. Each field that this container lacks
    /// then excuses the same field of one real container.
    fn excuse_one_container(&self, exclusion: &Exclusion, pod: &Value, breaches: &mut Vec<Breach>) {
        let mut blank = pod.clone();
        blank.set(&path!["spec", "containers"], vec![Value::Null]).ok();
        let lacks = self.breaches(&blank);
        let is_blanks = |breach: &&Breach| breach.violation.path.starts_with(&path!["spec", "containers"]);
        for lack in lacks.iter().filter(is_blanks).filter(|lack| exclusion.names(lack)) {
            let field = spelled(&lack.violation.path);
            if let Some(index) =
                breaches.iter().position(|it| it.control == lack.control && spelled(&it.violation.path) == field)
            {
                breaches.remove(index);
            }
        }
    }

    pub fn failure_message(&self, rule_name: &str, violations: &[Violation]) -> String {
        format!(
            "Validation rule '{rule_name}' failed. It violates PodSecurity \"{}\": {}",
            self.standard,
            summary(violations)
        )
    }
}
