//! Context entries: variables, and what the input or a mock says for ConfigMaps, API calls and registries.

use super::api;
use super::spot::Spot;
use super::variables::Run;
use crate::expr::image::Image;
use crate::expr::jmespath::{Error, Query, Result, Scope};
use crate::expr::template::Template;
use crate::policy::{Cluster, View};
use crate::yaml::{Map, Str, Value};

/// A JMESPath that stands outside `{{ }}`, and may be put together from placeholders.
#[derive(Debug)]
pub(super) enum Expression {
    Fixed(Query),
    Computed(Template),
}

impl Expression {
    pub fn read(spot: &Spot<'_>) -> Self {
        let template = spot.placeholders_of(&spot.required_text().into());
        match template.fixed().map(Value::text).filter(|source| !source.is_empty()).map(Query::compile) {
            Some(Ok(query)) => return Self::Fixed(query),
            Some(Err(reason)) => spot.reject(reason, "correct the JMESPath"),
            None => {}
        }
        Self::Computed(template)
    }

    pub fn read_optional(spot: &Spot<'_>) -> Option<Self> {
        (!spot.text().is_empty()).then(|| Self::read(spot))
    }

    /// On `data`, or with none on the variables.
    pub fn evaluate(&self, data: Option<&Value>, scope: &dyn Scope) -> Result<Value> {
        let run = |query: &Query| data.map_or_else(|| query.evaluate(scope), |data| query.search(data, scope));
        match self {
            Self::Fixed(query) => run(query),
            Self::Computed(template) => {
                let source = template.render(scope).map_err(|error| error.during("failed to substitute variables"))?;
                run(&Query::compile(source.text()).map_err(Error::Invalid)?)
            }
        }
    }
}

#[derive(Debug)]
pub(super) struct Entry {
    pub name: Str,
    source: Source,
    /// A variable's `value`, or the fields that say what to fetch.
    input: Option<Template>,
    query: Option<Expression>,
    default: Option<Template>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Source {
    Variable,
    ConfigMap,
    Api,
    Registry,
    Global,
}

const SOURCES: [(&str, Source, &str); 5] = [
    ("variable", Source::Variable, "value jmesPath default"),
    ("configMap", Source::ConfigMap, "name namespace"),
    ("apiCall", Source::Api, "urlPath method data service jmesPath default"),
    ("imageRegistry", Source::Registry, "reference jmesPath imageRegistryCredentials"),
    ("globalReference", Source::Global, "name jmesPath"),
];

pub(super) fn read_entries(spot: &Spot<'_>) -> Vec<Entry> {
    spot.get("context").each(Entry::read).into_iter().flatten().collect()
}

impl Entry {
    fn read(spot: &Spot<'_>) -> Option<Self> {
        let keys = SOURCES.map(|(key, ..)| key);
        let (key, body) = spot.knows(&format!("name {}", keys.join(" "))).one_of(&keys)?;
        let (_, source, known) = SOURCES.into_iter().find(|(known, ..)| *known == key)?;
        body.knows(known);
        let input = if source == Source::Variable {
            body.present("value").map(|value| value.template())
        } else {
            let fields =
                body.value.entries().filter(|(key, _)| !matches!(key.as_str(), "jmesPath" | "default" | "data"));
            Some(body.placeholders_of(&fields.map(|(key, value)| (key.clone(), value.clone())).collect::<Map>().into()))
        };
        Some(Self {
            name: spot.get("name").required_text(),
            source,
            input,
            query: Expression::read_optional(&body.get("jmesPath")),
            default: body.present("default").map(|default| default.template()),
        })
    }

    /// `None` leaves the name to a values file, or undefined.
    pub fn load(&self, run: &Run<'_>, scope: &dyn Scope) -> Result<Option<Value>> {
        let loaded = match self.source {
            Source::Variable => self.compute(scope).map(Some),
            _ if run.given(&self.name).is_some() => Ok(None),
            _ => self.fetch(run.request.cluster, scope),
        };
        loaded.map_err(|error| match error {
            Error::Undecided(reason) if self.source != Source::Variable => {
                Error::Undecided(format!("the context entry `{}` needs {reason}", self.name))
            }
            error => error.during(format_args!("failed to load the context entry `{}`", self.name)),
        })
    }

    fn compute(&self, scope: &dyn Scope) -> Result<Value> {
        let render = |template: &Option<Template>| template.as_ref().map(|template| template.render(scope)).transpose();
        let (default, input) = (render(&self.default)?.unwrap_or_default(), render(&self.input)?);
        let value = match self.query.as_ref().map(|query| query.evaluate(input.as_ref(), scope)) {
            None => input.unwrap_or(default),
            Some(Ok(Value::Null)) if input.is_none() => default,
            Some(Err(error)) if error.is_kyvernos() && !default.is_null() => default,
            Some(found) => found?,
        };
        if value.is_null() { Err(Error::Invalid("it is null".into())) } else { Ok(value) }
    }

    fn fetch(&self, cluster: &Cluster<'_>, scope: &dyn Scope) -> Result<Option<Value>> {
        let is_cli = cluster.view == View::KyvernoCli;
        let wanted = match self.input.as_ref().map(|input| input.render(scope)).transpose() {
            // With no cluster to ask, Kyverno's CLI never looks at the entry.
            Err(_) if !cluster.answers_api_calls() => return Ok(None),
            wanted => wanted?.unwrap_or_default(),
        };
        let data = match (self.answer(cluster, &wanted), &self.default) {
            (Err(Error::Undecided(_)), _) if is_cli => return Ok(None),
            (Err(Error::Invalid(_)), Some(default)) => default.render(scope)?,
            (answer, _) => answer?,
        };
        self.query.as_ref().map_or(Ok(data.clone()), |query| query.evaluate(Some(&data), scope)).map(Some)
    }

    fn answer(&self, cluster: &Cluster<'_>, wanted: &Value) -> Result<Value> {
        let name = wanted["name"].text();
        let mocked = |found: Option<Value>, what: String| {
            found.ok_or(Error::Undecided(format!("{what}; mock it in a values file")))
        };
        match self.source {
            Source::ConfigMap => {
                let namespace = wanted["namespace"].as_str().filter(|name| !name.is_empty()).unwrap_or("default");
                let found = api::get(cluster, "", "ConfigMap", namespace, name)?;
                Ok(Map::from_iter(["data", "metadata"].map(|key| (key, found[key].clone()))).into())
            }
            Source::Registry => {
                mocked(cluster.image(wanted["reference"].text()).map(image_data), "an image registry".into())
            }
            Source::Global => mocked(cluster.global_entry(name).cloned(), format!("the GlobalContextEntry `{name}`")),
            Source::Api | Source::Variable => api::call(cluster, wanted),
        }
    }
}

/// A context file's image, under the names that `imageRegistry` gives its parts.
fn image_data(mock: &Value) -> Value {
    let mut data = mock.as_map().cloned().unwrap_or_default();
    let image = Image::parse(mock["image"].text());
    data.insert("identifier", image.and_then(|image| image.digest.or(image.effective_tag())).unwrap_or_default());
    data.insert("configData", mock.get("configData").unwrap_or(&mock["config"]).clone());
    data.into()
}
