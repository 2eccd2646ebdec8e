//! The existing objects that a MutatingPolicy changes when its trigger is admitted.

use super::expression::{Conditions, Expression, Stop};
use super::matching::Constraints;
use super::reader::{Part, Reader};
use crate::expr::cel::{Declarations, Evaluation};
use crate::policy::Request;
use crate::yaml::Value;

/// `targetMatchConstraints` and `targetMatchConditions`.
pub(super) struct Targets {
    constraints: Constraints,
    /// Gives an object or a list of them, in place of the constraints.
    expression: Option<Expression>,
    pub conditions: Conditions,
}

impl Targets {
    pub fn are_named(spec: &Value) -> bool {
        let targets = &spec["targetMatchConstraints"];
        !targets["resourceRules"].items().is_empty() || !targets["expression"].text().is_empty()
    }

    pub fn read(spec: &Part<'_>, declarations: &Declarations, reader: &mut Reader<'_>) -> Self {
        let part = spec.get("targetMatchConstraints");
        let expression = Some(part.get("expression")).filter(|it| !it.text().is_empty());
        Self {
            constraints: Constraints::read(&part, reader),
            expression: expression.map(|it| reader.expression(&it, declarations)),
            conditions: Conditions::read(&spec.get("targetMatchConditions"), declarations, reader),
        }
    }

    /// Each object, with the reason if it is not certain to be a target. `home` is a namespaced policy's namespace.
    pub fn find(
        &self,
        evaluation: &mut Evaluation<'_>,
        trigger: &Request<'_>,
        home: &str,
    ) -> Result<Vec<(Value, Option<Stop>)>, Stop> {
        if let Some(expression) = &self.expression {
            let found = expression.value(evaluation)?;
            let each = found["items"].as_list().map_or(std::slice::from_ref(&found), |items| items);
            return Ok(each.iter().map(|target| (target.clone(), None)).collect());
        }
        let (cluster, mut found) = (trigger.cluster, Vec::new());
        for (group, name) in cluster.known_kinds() {
            if !self.constraints.could_match(&cluster.kind(&format!("{group}/"), name)) {
                continue;
            }
            for object in cluster.known(group, name, home) {
                let kind = cluster.kind(object["apiVersion"].text(), name);
                match self.constraints.selects(&Request::new(cluster, &kind, object.clone())) {
                    Ok(false) => {}
                    selected => found.push((object, selected.err())),
                }
            }
        }
        Ok(found)
    }
}
