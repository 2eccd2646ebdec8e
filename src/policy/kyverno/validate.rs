//! The `deny`, `pattern`, `anyPattern` and `foreach` checks of a validate rule.

use super::conditions::{Condition, Conditions, Message};
use super::foreach::Foreach;
use super::frame::Frame;
use super::images::children;
use super::pattern::{Mismatch, Miss, Pattern};
use super::spot::Spot;
use crate::expr::jmespath::{Error, Result, Scope};
use crate::expr::template::Template;
use crate::yaml::{Path, Step, Str, Value};

pub(super) const CHECK_KEYS: [&str; 4] = ["deny", "pattern", "anyPattern", "foreach"];

pub(super) enum Finding {
    Pass,
    Skip(&'static str),
    /// `field` counts from the root of the object.
    Fail {
        message: String,
        field: Path,
    },
}

pub(super) enum Check {
    Deny(Conditions),
    Patterns {
        patterns: Patterns,
        is_any: bool,
    },
    /// Each body comes with its `elementScope`.
    Each(Vec<Foreach<(Option<Check>, Option<bool>)>>),
}

pub(super) enum Patterns {
    Fixed(Vec<Pattern>),
    Computed(Template),
}

impl Check {
    /// `key` is one of [`CHECK_KEYS`].
    pub fn read(key: &str, spot: &Spot<'_>) -> Self {
        match key {
            "deny" => Self::Deny(Conditions::read(&spot.knows("conditions").get("conditions"))),
            "foreach" => Self::Each(Foreach::read_all(spot, "elementScope deny pattern anyPattern foreach", |it| {
                (it.one_of(&CHECK_KEYS).map(|(key, body)| Self::read(key, &body)), it.get("elementScope").flag())
            })),
            _ => {
                let (template, is_any) = (spot.template(), key == "anyPattern");
                if is_any && spot.value.as_str().is_none() {
                    spot.each(|_| ());
                }
                let fixed = template.fixed().map(|value| Patterns::Fixed(compile(value, is_any)));
                Self::Patterns { patterns: fixed.unwrap_or(Patterns::Computed(template)), is_any }
            }
        }
    }
}

fn compile(patterns: &Value, is_any: bool) -> Vec<Pattern> {
    if is_any { patterns.items().iter().map(Pattern::new).collect() } else { vec![Pattern::new(patterns)] }
}

/// One rule's check at some depth of its loops.
#[derive(Clone, Copy)]
pub(super) struct Judge<'a> {
    pub rule: &'a str,
    pub message: &'a Message,
    pub frame: &'a Frame<'a>,
    /// The element that patterns apply to, in place of the object.
    pub element: Option<&'a Value>,
    pub depth: usize,
}

impl Judge<'_> {
    /// `None` if there was nothing to judge.
    pub fn judge(self, check: &Check) -> Result<Option<Finding>> {
        match check {
            Check::Deny(conditions) => self.deny(conditions).map(Some),
            Check::Each(loops) => self.each(loops),
            Check::Patterns { patterns: Patterns::Fixed(patterns), is_any } => self.patterns(patterns, *is_any),
            Check::Patterns { patterns: Patterns::Computed(template), is_any } => {
                let patterns = template.render(&self.frame.scope());
                let patterns = patterns.map_err(|error| error.during("variable substitution failed"))?;
                self.patterns(&compile(&patterns, *is_any), *is_any)
            }
        }
    }

    fn deny(self, conditions: &Conditions) -> Result<Finding> {
        let scope = self.frame.scope();
        let grounds = conditions.grounds(&scope).map_err(|error| error.during("failed to check deny conditions"))?;
        let Some(grounds) = grounds.map(Vec::from_iter) else { return Ok(Finding::Pass) };
        let messages = [self.message].into_iter().chain(grounds.iter().map(|ground| &ground.message));
        let messages: Vec<_> = messages.map(|message| message.render(&scope)).filter(|text| !text.is_empty()).collect();
        let message = if messages.is_empty() {
            format!("validation error: rule {} failed", self.rule)
        } else {
            messages.join("; ")
        };
        let element = || self.locate(scope.variable(&["element".into()]).ok()??);
        let field = grounds.iter().rev().find_map(|ground| self.field_read_by(ground)).or_else(element);
        Ok(Finding::Fail { message, field: field.unwrap_or_default() })
    }

    fn field_read_by(self, condition: &Condition) -> Option<Path> {
        [&condition.key, &condition.value].into_iter().find_map(|side| {
            let steps = |keys: &[Str]| keys.iter().collect::<Path>();
            match side.leading_keys() {
                [request, object, rest @ ..] if request == "request" && object == "object" => Some(steps(rest)),
                keys @ [element, rest @ ..] if element.starts_with("element") => {
                    Some(self.locate(self.frame.scope().variable(keys).ok()??)?.join(&steps(rest)))
                }
                _ => None,
            }
        })
    }

    /// Where `element` stands in the object. A number or flag could be anywhere, so it is not looked for.
    fn locate(self, element: &Value) -> Option<Path> {
        fn search(value: &Value, wanted: &Value) -> Option<Vec<Step>> {
            let below =
                || children(value).find_map(|(step, child)| Some([vec![step], search(child, wanted)?].concat()));
            if value == wanted { Some(Vec::new()) } else { below() }
        }
        let is_distinct = matches!(element, Value::Map(_) | Value::List(_) | Value::Str(_));
        is_distinct.then(|| search(self.frame.request().subject(), element))?.map(Path::from_iter)
    }

    fn patterns(self, patterns: &[Pattern], is_any: bool) -> Result<Option<Finding>> {
        let subject = self.element.unwrap_or(&self.frame.request().object);
        if subject.is_null() {
            return Ok(None);
        }
        let mut failures = Vec::new();
        for (at, pattern) in patterns.iter().enumerate() {
            match pattern.check(subject, &self.frame.run.meter)? {
                Ok(()) => return Ok(Some(Finding::Pass)),
                Err(mismatch) if mismatch.miss == Miss::Skipped => {}
                Err(mismatch) => failures.push((at, mismatch)),
            }
        }
        let Some((_, first)) = failures.first() else {
            return Ok(Some(if patterns.is_empty() {
                Finding::Pass
            } else {
                Finding::Skip("an anchor's condition is not met")
            }));
        };
        let mut message = String::from("validation error:");
        let own = self.message.render(&self.frame.scope());
        if !own.is_empty() {
            message.extend([" ", &own, if own.ends_with('.') { "" } else { "." }]);
        }
        for (at, mismatch) in &failures {
            let index = if is_any { format!("[{at}]") } else { String::new() };
            message.push_str(&format!(" rule {}{index} failed at path {}", self.rule, shown_path(mismatch)));
        }
        if first.miss == Miss::Unsettled && !is_any {
            return Err(Error::Failed(format!("{message}, and an anchor's key is missing")));
        }
        let root = self.element.map_or(Some(Path::default()), |element| self.locate(element));
        Ok(Some(Finding::Fail { message, field: root.map(|root| root.join(&first.path())).unwrap_or_default() }))
    }

    fn each(self, loops: &[Foreach<(Option<Check>, Option<bool>)>]) -> Result<Option<Finding>> {
        let mut outcome = Ok(None);
        for each in loops {
            let elements = match each.elements(&self.frame.scope()) {
                Err(error) if error.is_kyvernos() => continue,
                elements => elements?,
            };
            let last = elements.last().map(|(index, _)| *index);
            for (index, element) in &elements {
                if each.body.1 == Some(true) && element.as_map().is_none() {
                    return Err(Error::Failed("`elementScope: true` needs elements that are mappings".into()));
                }
                match self.element(each, *index, element) {
                    Ok(None | Some(Finding::Skip(_))) => {}
                    Ok(Some(Finding::Pass)) => outcome = outcome.and(Ok(Some(Finding::Pass))),
                    Ok(Some(Finding::Fail { message, field })) => {
                        return Ok(Some(Finding::Fail { message: format!("validation failure: {message}"), field }));
                    }
                    // A later element may still fail for certain.
                    Err(undecided @ Error::Undecided(_)) => outcome = outcome.and(Err(undecided)),
                    // Kyverno drops an error on any element but the last.
                    Err(error) if error.is_kyvernos() && Some(*index) != last => {}
                    Err(error) => return Err(error.during("validation failure")),
                }
            }
        }
        outcome
    }

    fn element(
        self,
        each: &Foreach<(Option<Check>, Option<bool>)>,
        index: usize,
        element: &Value,
    ) -> Result<Option<Finding>> {
        let frame = self.frame.for_element(element, index, self.depth, &each.gate.entries);
        let (Some(check), is_scope) = &each.body else { return Ok(None) };
        if !each.gate.is_open(&frame)? {
            return Ok(None);
        }
        let is_scope = is_scope.unwrap_or(true) && element.as_map().is_some();
        let element = if is_scope { Some(element) } else { self.element };
        Judge { frame: &frame, element, depth: self.depth + 1, ..self }.judge(check)
    }
}

/// As Kyverno writes it: `/spec/containers/0/image/`.
fn shown_path(mismatch: &Mismatch) -> String {
    let mut path = mismatch.path();
    if mismatch.miss == Miss::Absent {
        path.pop();
    }
    path.iter().fold("/".into(), |shown, step| match step {
        Step::Key(key) => format!("{shown}{key}/"),
        Step::Index(index) => format!("{shown}{index}/"),
    })
}
