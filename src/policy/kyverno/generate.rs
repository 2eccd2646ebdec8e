//! Generate rules: new objects from `data`, or copies by `clone` and `cloneList`.

use super::foreach::Foreach;
use super::frame::Frame;
use super::spot::Spot;
use super::targets;
use crate::expr::jmespath::{Error, Result};
use crate::expr::template::Template;
use crate::policy::{Cluster, Lookup};
use crate::yaml::{Map, Value};

const RECIPE_KEYS: &str = "apiVersion kind name namespace uid data clone cloneList";
/// What the API server gave the source, and a copy does not inherit.
const SERVER_FIELDS: [&str; 6] =
    ["uid", "resourceVersion", "creationTimestamp", "managedFields", "selfLink", "generation"];

pub(super) enum Generation {
    One(Template),
    Each(Vec<Foreach<Template>>),
}

impl Generation {
    pub fn read(spot: &Spot<'_>) -> Self {
        spot.knows(&format!("{RECIPE_KEYS} foreach synchronize generateExisting orphanDownstreamOnPolicyDelete"));
        match spot.present("foreach") {
            Some(loops) => Self::Each(Foreach::read_all(&loops, RECIPE_KEYS, read_recipe)),
            None => Self::One(read_recipe(spot)),
        }
    }

    pub fn apply(&self, frame: &Frame<'_>) -> Result<Vec<Value>> {
        let loops = match self {
            Self::One(recipe) => return make(recipe, frame),
            Self::Each(loops) => loops,
        };
        let mut objects = Vec::new();
        for each in loops {
            for (index, element) in each.elements(&frame.scope())? {
                let frame = frame.for_element(&element, index, 0, &each.gate.entries);
                if each.gate.is_open(&frame)? {
                    objects.extend(make(&each.body, &frame)?);
                }
            }
        }
        Ok(objects)
    }
}

fn read_recipe(spot: &Spot<'_>) -> Template {
    // Tools that print Kyverno's types write `clone: {}` beside `data`.
    let sources = ["data", "clone", "cloneList"].into_iter().filter(|key| is_filled(&spot.value[*key]));
    if sources.count() > 1 {
        spot.reject("expected only one of `data`, `clone`, `cloneList`", "keep one of these keys here");
    }
    spot.get("clone").knows("namespace name");
    if !is_filled(spot.get("cloneList").knows("namespace kinds selector").value) {
        spot.get("kind").required_text();
        spot.get("name").required_text();
    }
    let recipe: Map = RECIPE_KEYS.split(' ').map(|key| (key, spot.value[key].clone())).collect();
    spot.reader.spot(&recipe.into(), spot.path.clone()).template()
}

pub(super) fn is_filled(field: &Value) -> bool {
    field.as_map().map_or(!field.is_null(), |map| !map.is_empty())
}

fn make(recipe: &Template, frame: &Frame<'_>) -> Result<Vec<Value>> {
    let recipe = recipe.render(&frame.scope()).map_err(|error| error.during("variable substitution failed"))?;
    let cluster = frame.request().cluster;
    let mut objects = Vec::new();
    if is_filled(&recipe["cloneList"]) {
        let list = &recipe["cloneList"];
        for kind in list["kinds"].items() {
            let sources = targets::find(cluster, kind.text(), list["namespace"].text(), "", &list["selector"])?;
            objects.extend(
                sources.iter().filter_map(|source| copy(source, &recipe["namespace"], &source["metadata"]["name"])),
            );
        }
    } else if is_filled(&recipe["clone"]) {
        objects.extend(copy(&clone_source(cluster, &recipe)?, &recipe["namespace"], &recipe["name"]));
    } else {
        objects.push(named(&recipe, &recipe["data"], &recipe["namespace"], &recipe["name"]));
    }
    for object in &objects {
        frame.run.meter.weigh(object)?;
        if [&object["apiVersion"], &object["kind"], &object["metadata"]["name"]]
            .iter()
            .any(|part| part.text().is_empty())
        {
            return Err(Error::Failed(
                "the generated object needs an `apiVersion`, a `kind` and a `name`, as strings".into(),
            ));
        }
    }
    Ok(objects)
}

fn clone_source(cluster: &Cluster<'_>, recipe: &Value) -> Result<Value> {
    let (kind, namespace, name) =
        (recipe["kind"].text(), recipe["clone"]["namespace"].text(), recipe["clone"]["name"].text());
    let described = format!("the clone source, {kind} `{}`,", format!("{namespace}/{name}").trim_start_matches('/'));
    match cluster.get(targets::group(recipe), kind, namespace, name) {
        Lookup::Found(source) => Ok(source),
        Lookup::Absent => Err(Error::Failed(format!("{described} does not exist"))),
        Lookup::Unknown => {
            Err(Error::Undecided(format!("{described} is not known; add it to the input or a context file")))
        }
    }
}

/// `None` if the copy would be the source itself.
fn copy(source: &Value, namespace: &Value, name: &Value) -> Option<Value> {
    let mut metadata = source["metadata"].as_map()?.clone();
    let is_same_namespace = source["metadata"]["namespace"].text() == namespace.text();
    let stale = SERVER_FIELDS.into_iter().chain((!is_same_namespace).then_some("ownerReferences"));
    stale.for_each(|key| drop(metadata.remove(key)));
    let mut body = source.as_map()?.clone();
    body.insert("metadata", metadata);
    body.remove("status");
    (!is_same_namespace || source["metadata"]["name"] != *name).then(|| named(source, &body.into(), namespace, name))
}

/// `body` with a name, and the `apiVersion` and `kind` of `head` where that has them.
fn named(head: &Value, body: &Value, namespace: &Value, name: &Value) -> Value {
    let owned = |(key, value): (&crate::yaml::Str, &Value)| (key.clone(), value.clone());
    let identity = [("name".into(), name.clone()), ("namespace".into(), namespace.clone())];
    let others = body["metadata"].entries().filter(|(key, _)| !matches!(key.as_str(), "name" | "namespace"));
    let metadata: Map =
        identity.into_iter().filter(|(_, part)| !part.text().is_empty()).chain(others.map(owned)).collect();
    let typed = |key: &str| (key.into(), if head[key].is_null() { &body[key] } else { &head[key] }.clone());
    let first = [typed("apiVersion"), typed("kind"), ("metadata".into(), metadata.into())];
    let rest = body.entries().filter(|(key, _)| !matches!(key.as_str(), "apiVersion" | "kind" | "metadata"));
    first.into_iter().chain(rest.map(owned)).collect::<Map>().into()
}
