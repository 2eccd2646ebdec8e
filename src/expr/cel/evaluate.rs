//! Walks a compiled expression.

use super::budget::Budget;
use super::library::{Context, lists};
use super::operators::{self, no_such_key};
use super::tree::{Entry, Field, Fold, Loop, Node, Root};
use super::val::{Entries, Key};
use super::{Declarations, Dialect, Error, Host, Program, Result, Val};
use crate::yaml::{Map, Value};

// What the API server charges for building a value, and for each round of a comprehension.
const LIST_COST: usize = 10;
const MAP_COST: usize = 30;
const TEST_COST: usize = 3;
const APPEND_COST: usize = 12;

/// One policy's expressions on one request. They share a budget, and variables are evaluated at most once.
pub(crate) struct Evaluation<'a> {
    context: Context<'a>,
    declarations: &'a Declarations,
    remembered: Vec<Option<Result<Val>>>,
    locals: Vec<Val>,
}

/// Where a chain of fields ended.
struct Reached {
    value: Option<Val>,
    /// Whether the chain was optional by then.
    optional: bool,
}

impl<'a> Evaluation<'a> {
    pub(crate) fn new(declarations: &'a Declarations, host: &'a dyn Host) -> Self {
        let context = Context { host, budget: Budget::new(declarations.dialect), generated: Vec::new(), draws: 0 };
        Self { context, declarations, remembered: Vec::new(), locals: Vec::new() }
    }

    pub(crate) fn evaluate(&mut self, program: &Program) -> Result<Val> {
        let outer = self.context.budget.begin_expression();
        let result = self.value(&program.root);
        self.context.budget.end_expression(outer);
        result
    }

    /// The result as part of a manifest.
    pub(crate) fn evaluate_to_value(&mut self, program: &Program) -> Result<Value> {
        self.evaluate(program)?.to_value(&self.context.budget, 0)
    }

    /// Whether any expression called `random`.
    pub(crate) fn used_randomness(&self) -> bool {
        self.context.draws > 0
    }

    /// What was passed to `generator.Apply`, each with its namespace.
    pub(crate) fn take_generated(&mut self) -> Vec<(Option<String>, Value)> {
        std::mem::take(&mut self.context.generated)
    }

    fn variable(&mut self, index: usize) -> Result<Val> {
        let Declarations { dialect, variables, .. } = self.declarations;
        if self.remembered.is_empty() {
            self.remembered.resize(variables.len(), None);
        }
        if let Some(known) = &self.remembered[index] {
            return known.clone();
        }
        let (name, program) = &variables[index];
        let result = self.evaluate(program).map_err(|error| match error {
            Error::Undecided(_) => error,
            _ if *dialect == Dialect::Kubernetes => {
                Error::failed(format_args!("composited variable {name:?} fails to evaluate: {error}"))
            }
            error => error,
        });
        self.remembered[index].insert(result).clone()
    }

    fn value(&mut self, node: &Node) -> Result<Val> {
        match node {
            Node::Constant(value) => Ok(value.clone()),
            Node::Select(root, fields) => self.select(root, fields, false).map(|reached| match reached {
                Reached { value: Some(value), optional: false } => value,
                Reached { value, .. } => Val::optional(value),
            }),
            Node::Has(root, fields) => Ok(self.select(root, fields, true)?.value.is_some().into()),
            Node::Index { target, index, optional } => self.index(target, index, *optional),
            Node::List(entries) => self.list(entries),
            Node::Map(entries) => self.map(entries),
            Node::Logic { stops_at, terms } => self.decide(*stops_at, terms.iter(), Self::truth),
            Node::Not(operand) => self.context.budget.cost(1).and_then(|()| Ok(Val::Bool(!self.truth(operand)?))),
            Node::Negate(operand) => super::library::standard::negate(&self.value(operand)?),
            Node::Binary(operator, operands) => {
                let left = self.value(&operands[0])?;
                let (left, right) = match (left, self.value(&operands[1])?) {
                    (Val::Int(a), b @ Val::Double(_)) if self.context.host.mixes_numbers() => {
                        (Val::Double(a as f64), b)
                    }
                    (a @ Val::Double(_), Val::Int(b)) if self.context.host.mixes_numbers() => {
                        (a, Val::Double(b as f64))
                    }
                    operands => operands,
                };
                operators::binary(*operator, &left, &right, &self.context.budget)
            }
            Node::Conditional(parts) => {
                self.truth(&parts[0]).and_then(|holds| self.value(&parts[2 - usize::from(holds)]))
            }
            Node::Otherwise { unwrap, operands } => match self.value(&operands[0])? {
                Val::Optional(None) => self.value(&operands[1]),
                Val::Optional(Some(value)) if *unwrap => Ok(*value),
                other => Ok(other),
            },
            Node::Bind(operands) => self.value(&operands[0]).and_then(|bound| self.with(bound, &operands[1])),
            Node::MapOptional { wrap, operands } => self.map_optional(*wrap, operands),
            Node::Loop(comprehension) => self.comprehension(comprehension),
            Node::Call(callee, arguments) => {
                let arguments = arguments.iter().map(|node| self.value(node)).collect::<Result<Vec<_>>>()?;
                callee.call(&mut self.context, &arguments)
            }
        }
    }

    fn truth(&mut self, node: &Node) -> Result<bool> {
        self.value(node)?.truth()
    }

    fn with(&mut self, local: Val, node: &Node) -> Result<Val> {
        self.locals.push(local);
        let result = self.value(node);
        self.locals.pop();
        result
    }

    fn map_optional(&mut self, wrap: bool, [target, body]: &[Node; 2]) -> Result<Val> {
        match self.value(target)? {
            Val::Optional(Some(value)) if wrap => Ok(Val::optional(Some(self.with(*value, body)?))),
            Val::Optional(Some(value)) => self.with(*value, body),
            Val::Optional(None) => Ok(Val::NONE),
            _ => Err(Error::NoOverload),
        }
    }

    /// With `testing`, a missing last field is no error.
    fn select(&mut self, root: &Root, fields: &[Field], testing: bool) -> Result<Reached> {
        self.context.budget.cost(fields.len() + usize::from(!testing))?;
        let walk = Walk { testing, optional: false };
        let start = match root {
            Root::Global(global) => return walk.tree(self.context.host.global(*global, fields)?, fields),
            Root::Local(depth) => return walk.val(&self.locals[self.locals.len() - 1 - depth], fields),
            Root::Variable(index) => self.variable(*index)?,
            Root::Value(node) => self.value(node)?,
        };
        if fields.is_empty() {
            return Ok(walk.reached(Some(start)));
        }
        walk.val(&start, fields)
    }

    fn index(&mut self, target: &Node, index: &Node, optional: bool) -> Result<Val> {
        self.context.budget.cost(1)?;
        let (target, optional) = match self.value(target)? {
            Val::Optional(None) => return Ok(Val::NONE),
            Val::Optional(Some(target)) => (*target, true),
            target => (target, optional),
        };
        let index = self.value(index)?;
        match operators::element(&target, &index)? {
            found if optional => Ok(Val::optional(found)),
            found => found.ok_or_else(|| operators::absent(&target, &index)),
        }
    }

    fn entry(&mut self, entry: &Entry) -> Result<Option<Val>> {
        match self.value(&entry.value)? {
            value if !entry.optional => Ok(Some(value)),
            Val::Optional(value) => Ok(value.map(|value| *value)),
            _ => Err(Error::failed("cannot initialize an optional entry from a non-optional value")),
        }
    }

    fn list(&mut self, entries: &[Entry]) -> Result<Val> {
        self.context.budget.cost(LIST_COST)?;
        self.context.budget.work(entries.len())?;
        entries.iter().filter_map(|entry| self.entry(entry).transpose()).collect()
    }

    fn map(&mut self, entries: &[(Node, Entry)]) -> Result<Val> {
        self.context.budget.cost(MAP_COST)?;
        self.context.budget.work(entries.len() * 4)?;
        let mut map = Entries::default();
        for (key, entry) in entries {
            let key = self.value(key)?.key().ok_or_else(|| Error::failed("unsupported key type"))?;
            map.extend(self.entry(entry)?.map(|value| (key, value)));
        }
        Ok(map.into())
    }

    /// `&&`, `||`, `all` and `exists`: a deciding answer outweighs an undecided one, and that outweighs an error.
    fn decide<T>(
        &mut self,
        stops_at: bool,
        terms: impl Iterator<Item = T>,
        mut test: impl FnMut(&mut Self, T) -> Result<bool>,
    ) -> Result<Val> {
        let mut doubt = None;
        for term in terms {
            match (test(self, term), &doubt) {
                (Ok(answer), _) if answer == stops_at => return Ok(Val::Bool(answer)),
                (Err(error @ Error::Exhausted(_)), _) => return Err(error),
                (Ok(_), _) | (_, Some(Error::Undecided(_))) => {}
                (Err(error @ Error::Undecided(_)), _) | (Err(error), None) => doubt = Some(error),
                (Err(_), Some(_)) => {}
            }
        }
        doubt.map_or(Ok(Val::Bool(!stops_at)), Err)
    }

    fn comprehension(&mut self, comprehension: &Loop) -> Result<Val> {
        let range = self.value(&comprehension.range)?;
        self.context.budget.cost(1)?;
        if let Ok(items) = range.items() {
            return self.fold(comprehension, (0..).map(Key::Int).zip(items));
        }
        let not_iterable = |_| {
            let name = range.type_name().trim_end_matches("_type");
            let (first, rest) = name.split_at_checked(1).unwrap_or_default();
            Error::failed(format_args!("got 'types.{}{rest}', expected iterable type", first.to_uppercase()))
        };
        let entries = range.sorted_entries().map_err(not_iterable)?;
        self.context.budget.work(entries.len())?;
        let paired = comprehension.paired;
        self.fold(
            comprehension,
            entries.into_iter().map(|(key, value)| (key.clone(), if paired { value } else { key.into() })),
        )
    }

    /// The body's value for one item, unless the filter drops it.
    fn round(&mut self, comprehension: &Loop, (key, item): (Key, Val)) -> Result<Option<Val>> {
        let outer = self.locals.len();
        if comprehension.paired {
            self.locals.push(key.into());
        }
        self.locals.push(item);
        let kept = comprehension.filter.as_ref().map_or(Ok(true), |filter| self.truth(filter));
        let result = kept.and_then(|kept| kept.then(|| self.value(&comprehension.body)).transpose());
        self.locals.truncate(outer);
        result
    }

    fn fold(&mut self, comprehension: &Loop, rounds: impl Iterator<Item = (Key, Val)>) -> Result<Val> {
        let fold = comprehension.fold;
        if matches!(fold, Fold::All | Fold::Exists) {
            return self.decide(fold == Fold::Exists, rounds, |this, round| {
                this.context.budget.cost(TEST_COST + usize::from(fold == Fold::Exists))?;
                this.round(comprehension, round)?.map_or(Ok(false), |answer| answer.truth())
            });
        }
        let (mut items, mut keys, mut map) = (Vec::new(), Vec::new(), Entries::default());
        for (key, item) in rounds {
            self.context.budget.work(1)?;
            let Some(value) = self.round(comprehension, (key.clone(), item.clone()))? else { continue };
            match fold {
                Fold::Filter | Fold::ExistsOne if !value.truth()? => continue,
                Fold::List => items.push(value),
                Fold::Map => drop(map.insert(key, value)),
                Fold::MapEntries => self.insert_entries(&mut map, &value)?,
                Fold::SortBy => {
                    keys.push(value);
                    items.push(item);
                }
                _ => items.push(item),
            }
            self.context.budget.cost(if fold == Fold::ExistsOne { 2 } else { APPEND_COST })?;
        }
        match fold {
            Fold::ExistsOne => Ok((items.len() == 1).into()),
            Fold::Map | Fold::MapEntries => Ok(map.into()),
            Fold::SortBy => lists::sorted_by(keys, items),
            _ => Ok(items.into()),
        }
    }

    fn insert_entries(&self, map: &mut Entries, more: &Val) -> Result<()> {
        for (key, value) in more.sorted_entries()? {
            self.context.budget.work(4)?;
            if map.insert(key.clone(), value).is_some() {
                let key = super::library::to_text(&key.into())?;
                return Err(Error::failed(format_args!("insert failed: key {key} already exists")));
            }
        }
        Ok(())
    }
}

/// Follows fields by reference, and clones only the value at the end.
#[derive(Clone, Copy)]
struct Walk {
    testing: bool,
    optional: bool,
}

impl Walk {
    fn reached(self, value: Option<Val>) -> Reached {
        Reached { value, optional: self.optional }
    }

    fn past(self, field: &Field) -> Self {
        Self { optional: self.optional || field.optional, ..self }
    }

    fn missing(self, field: &Field, rest: &[Field]) -> Result<Reached> {
        if self.optional || self.testing && rest.is_empty() {
            Ok(self.reached(None))
        } else {
            Err(no_such_key(&field.name))
        }
    }

    fn val(self, start: &Val, fields: &[Field]) -> Result<Reached> {
        let Some((field, rest)) = fields.split_first() else { return Ok(self.reached(Some(start.clone()))) };
        match start {
            Val::TreeMap(map) => self.map(map, field, rest),
            Val::Optional(None) => Ok(Reached { value: None, optional: true }),
            Val::Optional(Some(inner)) => Self { optional: true, ..self }.val(inner, fields),
            Val::TreeList(_) | Val::List(_) => Err(operators::unsupported_index("string")),
            _ => match start.entry(&Key::Str(field.name.clone())) {
                Some(next) => self.past(field).val(&next, rest),
                None => self.past(field).missing(field, rest),
            },
        }
    }

    fn tree(self, start: &Value, fields: &[Field]) -> Result<Reached> {
        match (start, fields.split_first()) {
            (_, None) => Ok(self.reached(Some(if self.testing { Val::Null } else { start.into() }))),
            (Value::Map(map), Some((field, rest))) => self.map(map, field, rest),
            (Value::List(_), _) => Err(operators::unsupported_index("string")),
            (_, Some((field, rest))) => self.past(field).missing(field, rest),
        }
    }

    fn map(self, map: &Map, field: &Field, rest: &[Field]) -> Result<Reached> {
        match map.get(&field.name) {
            Some(next) => self.past(field).tree(next, rest),
            None => self.past(field).missing(field, rest),
        }
    }
}
