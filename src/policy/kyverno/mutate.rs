//! What a mutate rule does to one object: a patch, or a patch for each element of some lists.

use super::foreach::Foreach;
use super::frame::Frame;
use super::spot::Spot;
use super::{json_patch, overlay};
use crate::expr::jmespath::{Error, Result};
use crate::expr::template::Template;
use crate::yaml::Value;

const MUTATION_KEYS: [&str; 3] = ["patchStrategicMerge", "patchesJson6902", "foreach"];

pub(super) enum Mutation {
    Overlay(Template),
    Operations(Value),
    /// Placeholders are substituted in the text of a JSON patch, which is only then parsed.
    OperationsText(Template),
    /// Each body comes with whether it takes its elements from last to first.
    Each(Vec<Foreach<(Mutation, bool)>>),
}

impl Mutation {
    pub fn read(spot: &Spot<'_>) -> Self {
        match spot.one_of(&MUTATION_KEYS) {
            Some(("patchStrategicMerge", patch)) => Self::Overlay(patch.template()),
            Some(("patchesJson6902", text)) => match text.template() {
                Template::Fixed(fixed) => Self::Operations(json_patch::parse(&fixed).unwrap_or_else(|reason| {
                    text.reject(reason, "write a YAML list of RFC 6902 operations");
                    Value::Null
                })),
                computed => Self::OperationsText(computed),
            },
            _ => Self::Each(Foreach::read_all(
                &spot.get("foreach"),
                &format!("order {}", MUTATION_KEYS.join(" ")),
                |it| {
                    // Each merge moves its item to the front, so going backwards keeps the order.
                    let is_descending = it.get("order").choice(&[("Ascending", false), ("Descending", true)]);
                    (Self::read(it), is_descending.unwrap_or(it.has("patchStrategicMerge")))
                },
            )),
        }
    }

    pub fn apply(&self, object: &Value, frame: &Frame<'_>) -> Result<Value> {
        self.apply_at(object, frame, 0)
    }

    fn apply_at(&self, object: &Value, frame: &Frame<'_>, depth: usize) -> Result<Value> {
        let render = |patch: &Template| {
            patch.render(&frame.scope()).map_err(|error| error.during("variable substitution failed"))
        };
        let meter = &frame.run.meter;
        let patched = match self {
            Self::Each(loops) => return apply_each(loops, object, frame, depth),
            Self::Overlay(patch) => overlay::apply(object, &render(patch)?, meter),
            Self::Operations(operations) => json_patch::apply(object, operations, meter),
            Self::OperationsText(text) => {
                let operations = json_patch::parse(&render(text)?).map_err(Error::Invalid);
                operations.and_then(|operations| json_patch::apply(object, &operations, meter))
            }
        };
        let patched = patched.map_err(|error| error.during("failed to patch the object"))?;
        if patched == *object {
            return Ok(object.clone());
        }
        meter.weigh(&patched)?;
        if patched.as_map().is_some() { Ok(patched) } else { Err(Error::Failed("the patch leaves no object".into())) }
    }
}

fn apply_each(loops: &[Foreach<(Mutation, bool)>], original: &Value, outer: &Frame<'_>, depth: usize) -> Result<Value> {
    let mut object = original.clone();
    for each in loops {
        // A loop sees what earlier loops did, but its elements do not see one another's changes.
        let frame = if object == *original { outer.child(Vec::new(), &[]) } else { outer.with_object(&object) };
        let (mutation, is_descending) = &each.body;
        let mut elements = each.elements(&frame.scope())?;
        if *is_descending {
            elements.reverse();
        }
        for (index, element) in &elements {
            let frame = frame.for_element(element, *index, depth, &each.gate.entries);
            if each.gate.is_open(&frame)? {
                object = mutation.apply_at(&object, &frame, depth + 1)?;
            }
        }
    }
    Ok(object)
}
