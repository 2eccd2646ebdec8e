//! An object's images: the `images` variable, and as much of `verifyImages` as needs no registry.

use super::context::Expression;
use super::frame::Frame;
use super::spot::Spot;
use super::validate::Finding;
use crate::expr::image::Image;
use crate::expr::jmespath::{Error, Result};
use crate::resource::pod;
use crate::wildcard::any_matches;
use crate::yaml::{Map, Path, Step, Str, Value};

const CONTAINER_LISTS: [&str; 3] = ["initContainers", "containers", "ephemeralContainers"];

/// Each container of a list, with the path of its image.
fn containers<'a>(object: &'a Value, list: &'a str) -> impl Iterator<Item = (Path, &'a Value)> {
    pod::template(object).into_iter().flat_map(move |(root, template)| {
        let path = move |at: usize| root.join(&["spec".into(), list.into(), at.into(), "image".into()]);
        template["spec"][list].items().iter().enumerate().map(move |(at, container)| (path(at), container))
    })
}

/// The parts of each image, by list and container name. An object with no image has no such variable.
pub(super) fn variable(object: &Value) -> Result<Option<Value>> {
    let mut lists = Map::new();
    for list in CONTAINER_LISTS {
        let described = |(path, container): (Path, &Value)| {
            let image = Image::parse(container["image"].text());
            let image = image.ok_or_else(|| Error::Failed(format!("`{path}` is not an image reference")))?;
            Ok((Str::from(container["name"].text()), describe(&image, &path)))
        };
        let named = containers(object, list).filter(|(_, container)| !container["image"].text().trim().is_empty());
        let images = named.map(described).collect::<Result<Map>>()?;
        if !images.is_empty() {
            lists.insert(list, images);
        }
    }
    Ok((!lists.is_empty()).then(|| lists.into()))
}

fn describe(image: &Image<'_>, path: &Path) -> Map {
    let (registry, tag) = (image.registry_or_default(), image.effective_tag().unwrap_or_default());
    let fields = [
        ("registry", registry),
        ("name", image.name()),
        ("path", image.path),
        ("tag", tag),
        ("digest", image.digest.unwrap_or_default()),
        ("reference", &image.normalized()),
        ("referenceWithTag", &format!("{registry}/{}:{tag}", image.path)),
        ("jsonPointer", &path.to_pointer()),
    ];
    fields.into_iter().filter(|(_, text)| !text.is_empty()).collect()
}

/// A rule's `verifyImages` and `imageExtractors`.
pub(super) struct Verification {
    checks: Vec<ImageCheck>,
    extractors: Vec<Extractor>,
}

struct ImageCheck {
    references: crate::expr::template::Template,
    skipped: Vec<Str>,
    needs_signature: bool,
    verifies_digest: bool,
    adds_digest: bool,
}

struct Extractor {
    kind: Str,
    /// Keys, and `*` for each item or value.
    steps: Vec<Str>,
    query: Option<Expression>,
}

impl Verification {
    pub fn read(rule: &Spot<'_>) -> Self {
        let by_kind = rule.get("imageExtractors");
        let of_kind = |(kind, _): (&Str, _)| by_kind.get(kind).each(|extractor| Extractor::read(kind, extractor));
        Self {
            checks: rule.get("verifyImages").each(ImageCheck::read),
            extractors: by_kind.value.entries().flat_map(of_kind).collect(),
        }
    }

    /// `None` if the object has no image that the rule is for.
    pub fn judge(&self, frame: &Frame<'_>) -> Result<Option<Finding>> {
        let mut outcome = Ok(None);
        for (field, written) in self.images(frame)? {
            let Some(image) = Image::parse(written.text()) else { continue };
            let name = image.normalized();
            for check in &self.checks {
                let references = check.references.render(&frame.scope())?;
                let references: Vec<_> = references.items().iter().map(Value::text).collect();
                if !any_matches(&references, &name) || any_matches(&check.skipped, &name) {
                    continue;
                }
                if image.digest.is_none() && check.verifies_digest && !check.adds_digest {
                    return Ok(Some(Finding::Fail { message: format!("missing digest for {name}"), field }));
                }
                let needs_registry = check.needs_signature || image.digest.is_none() && check.adds_digest;
                let reason = || Error::Undecided(format!("verifying the image {name} needs its registry"));
                outcome = outcome.and(if needs_registry { Err(reason()) } else { Ok(Some(Finding::Pass)) });
            }
        }
        outcome
    }

    fn images(&self, frame: &Frame<'_>) -> Result<Vec<(Path, Value)>> {
        let request = frame.request();
        let mut extractors = self.extractors.iter().filter(|extractor| extractor.kind == request.kind.name).peekable();
        if extractors.peek().is_none() {
            let all = CONTAINER_LISTS.into_iter().flat_map(|list| containers(&request.object, list));
            return Ok(all.map(|(path, container)| (path, container["image"].clone())).collect());
        }
        let found = extractors.flat_map(|extractor| {
            extractor.places(&request.object).into_iter().map(move |(path, value)| match &extractor.query {
                Some(query) => Ok((path, query.evaluate(Some(value), &frame.scope())?)),
                None => Ok((path, value.clone())),
            })
        });
        found.collect()
    }
}

impl ImageCheck {
    fn read(spot: &Spot<'_>) -> Self {
        let is_on = |key| spot.get(key).flag().unwrap_or(true);
        let references = spot.get("imageReferences").texts().into_iter().chain([spot.get("image").text()]);
        Self {
            references: spot.placeholders_of(&references.map(Value::Str).collect()),
            skipped: spot.get("skipImageReferences").texts(),
            needs_signature: is_on("required")
                || ["attestors", "attestations", "key", "roots", "subject"].iter().any(|key| spot.has(key)),
            verifies_digest: is_on("verifyDigest"),
            adds_digest: is_on("mutateDigest"),
        }
    }
}

impl Extractor {
    fn read(kind: &Str, spot: &Spot<'_>) -> Self {
        let path = spot.knows("path value name key jmesPath").get("path").required_text();
        let value = spot.get("value").text();
        let steps = path.split('/').chain([value.as_str()]).map(str::trim).filter(|step| !step.is_empty());
        Self {
            kind: kind.clone(),
            steps: steps.map(Str::from).collect(),
            query: Expression::read_optional(&spot.get("jmesPath")),
        }
    }

    fn places<'a>(&self, object: &'a Value) -> Vec<(Path, &'a Value)> {
        self.steps.iter().fold(vec![(Path::default(), object)], |places, wanted| {
            let below = places.iter().flat_map(|(path, value)| {
                let steps = children(value).filter(|(step, _)| wanted == "*" || *step == Step::from(wanted));
                steps.map(|(step, child)| (path.child(step), child))
            });
            below.collect()
        })
    }
}

/// The items of a list, or the values of a map.
pub(super) fn children(value: &Value) -> impl Iterator<Item = (Step, &Value)> {
    let items = value.items().iter().enumerate().map(|(at, item)| (Step::from(at), item));
    items.chain(value.entries().map(|(key, item)| (key.into(), item)))
}
