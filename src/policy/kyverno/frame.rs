//! Nested scopes: a rule's context entries, then those of each `foreach` element or target.

use std::cell::{Cell, OnceCell};

use jiff::Timestamp;
use smol_str::format_smolstr;

use super::context::Entry;
use super::variables::Run;
use crate::expr::jmespath::{Meter, Result, Scope};
use crate::policy::{Operation, Request};
use crate::yaml::{Map, Str, Value, path};

/// What loading an entry counts for against the limit on nesting.
const LEVELS_PER_ENTRY: usize = 4;

type Slot = OnceCell<Result<Option<Value>>>;

/// Entries load on first use, and see the entries before them and the element of that moment.
pub(super) struct Frame<'a> {
    pub run: &'a Run<'a>,
    parent: Option<&'a Frame<'a>>,
    entries: &'a [Entry],
    bound: Vec<(Str, Value)>,
    /// One for each entry in sight, the outermost first.
    slots: Vec<Slot>,
    /// Whether the entry being loaded read something that another element may change.
    is_local: Cell<bool>,
}

impl<'a> Frame<'a> {
    pub fn new(run: &'a Run<'a>, entries: &'a [Entry]) -> Self {
        Self {
            run,
            parent: None,
            entries,
            bound: Vec::new(),
            slots: vec![Slot::new(); entries.len()],
            is_local: false.into(),
        }
    }

    pub fn child(&'a self, bound: Vec<(Str, Value)>, entries: &'a [Entry]) -> Self {
        let slots = vec![Slot::new(); self.slots.len() + entries.len()];
        Self { parent: Some(self), bound, slots, ..Self::new(self.run, entries) }
    }

    /// The scope of one element of a `foreach` that has `depth` others around it.
    pub fn for_element(&'a self, element: &Value, index: usize, depth: usize, entries: &'a [Entry]) -> Self {
        let index = Value::Int(index as i64);
        let bound = vec![
            (Str::new_static("element"), element.clone()),
            (Str::new_static("elementIndex"), index.clone()),
            (format_smolstr!("element{depth}"), element.clone()),
            (format_smolstr!("elementIndex{depth}"), index),
        ];
        self.child(bound, entries)
    }

    /// The same scope, with another `request.object`.
    pub fn with_object(&'a self, object: &Value) -> Self {
        let mut request = self.run.get("request").cloned().unwrap_or_default();
        _ = request.set(&path!["object"], object.clone());
        self.child(vec![("request".into(), request)], &[])
    }

    pub fn request(&self) -> &'a Request<'a> {
        self.run.request
    }

    /// The scope that expressions of this frame are evaluated in.
    pub fn scope(&self) -> Sight<'_> {
        Sight { frame: self, entries: self.slots.len() }
    }

    fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |frame| frame.parent)
    }

    /// The entry at `slot`, which belongs to `owner`. It is kept there unless it depends on this frame.
    fn load<'f>(&'f self, owner: &'f Self, entry: &Entry, slot: usize) -> Result<Option<&'f Value>> {
        let loaded = match (self.slots[slot].get(), owner.slots[slot].get()) {
            (None, Some(shared)) if !owner.is_local.get() || std::ptr::eq(self, owner) => shared,
            (Some(own), _) => own,
            _ => {
                let sight = Sight { frame: self, entries: slot };
                let loaded = self.run.meter.nest(LEVELS_PER_ENTRY, || entry.load(self.run, &sight));
                if self.is_local.get() { self } else { owner }.slots[slot].get_or_init(|| loaded)
            }
        };
        loaded.as_ref().map(Option::as_ref).map_err(Clone::clone)
    }
}

/// A frame, seen with only its first so many entries.
pub(super) struct Sight<'a> {
    frame: &'a Frame<'a>,
    entries: usize,
}

impl Sight<'_> {
    fn note_local(&self) {
        if self.entries < self.frame.slots.len() {
            self.frame.is_local.set(true);
        }
    }
}

impl Scope for Sight<'_> {
    fn variable(&self, path: &[Str]) -> Result<Option<&Value>> {
        let name = &path[0];
        self.frame.run.check_known(path)?;
        for owner in self.frame.chain() {
            let slots = (owner.slots.len() - owner.entries.len()..owner.slots.len()).zip(owner.entries);
            for (slot, entry) in slots.rev().filter(|(slot, entry)| *slot < self.entries && entry.name == *name) {
                if let Some(value) = self.frame.load(owner, entry, slot)? {
                    return Ok(Some(value));
                }
            }
            if let Some((_, value)) = owner.bound.iter().find(|(bound, _)| bound == name) {
                self.note_local();
                return Ok(Some(value));
            }
        }
        let value = self.frame.run.get(name);
        if value.is_none() {
            self.note_local();
        }
        Ok(value)
    }

    fn variables(&self) -> Result<Value> {
        let frames = || self.frame.chain();
        let entries = frames().flat_map(|frame| frame.entries.iter().map(|entry| entry.name.as_str()));
        let bound = frames().flat_map(|frame| frame.bound.iter().map(|(name, _)| name.as_str()));
        let mut variables = Map::new();
        for name in self.frame.run.names().chain(entries).chain(bound) {
            match self.variable(&[name.into()]) {
                Ok(Some(value)) => variables.insert(name, value.clone()),
                Err(error) if !error.is_kyvernos() => return Err(error),
                _ => {}
            }
        }
        Ok(variables.into())
    }

    fn meter(&self) -> &Meter {
        &self.frame.run.meter
    }

    fn now(&self) -> Timestamp {
        self.frame.request().cluster.now
    }

    fn seed(&self) -> String {
        let (request, draws) = (self.frame.request(), &self.frame.run.draws);
        format!("{}/{}/{}", request.namespace, request.name, draws.replace(draws.get() + 1))
    }

    fn is_deletion(&self) -> bool {
        self.frame.request().operation == Operation::Delete
    }
}
