//! The plural and scope of each kind: built in (see `tools/make-api-tables`), or from a CRD in the input.

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::yaml::{Str, Value};

#[derive(Clone, Debug)]
pub(crate) struct KindInfo {
    pub group: Str,
    pub kind: Str,
    pub plural: Str,
    pub namespaced: bool,
}

type ByKind = HashMap<Str, Vec<KindInfo>>;

static BUILT_IN: LazyLock<ByKind> = LazyLock::new(|| {
    let mut kinds = ByKind::default();
    for row in include_str!("kinds.tsv").lines() {
        let mut cells = row.split('\t').map(Str::from);
        let [kind, group, plural, scope] = std::array::from_fn(|_| cells.next().unwrap_or_default());
        kinds.entry(kind.clone()).or_default().push(KindInfo {
            group,
            kind,
            plural,
            namespaced: scope == "namespaced",
        });
    }
    kinds
});

/// The built-in kind of `group` that differs from `kind` only in letter case.
pub(super) fn miscased(group: &str, kind: &str) -> Option<&'static str> {
    if BUILT_IN.contains_key(kind) {
        return None;
    }
    let mut known = BUILT_IN.values().flatten();
    known.find(|info| info.kind.eq_ignore_ascii_case(kind) && info.group == group).map(|info| &*info.kind)
}

/// The kinds that a run knows. The default knows the built-in ones.
#[derive(Clone, Debug, Default)]
pub(crate) struct Kinds {
    custom: ByKind,
}

impl Kinds {
    /// Learns the kind that a CustomResourceDefinition declares.
    pub fn learn(&mut self, definition: &Value) {
        let (spec, names) = (&definition["spec"], &definition["spec"]["names"]);
        self.custom.entry(names["kind"].text().into()).or_default().push(KindInfo {
            group: spec["group"].text().into(),
            kind: names["kind"].text().into(),
            plural: names["plural"].text().into(),
            namespaced: spec["scope"].text() != "Cluster",
        });
    }

    pub fn get(&self, group: &str, kind: &str) -> Option<&KindInfo> {
        [&*BUILT_IN, &self.custom]
            .into_iter()
            .find_map(|table| table.get(kind)?.iter().find(|info| info.group == group))
    }

    /// Whether a CRD in the input declares the kind.
    pub fn is_custom(&self, group: &str, kind: &str) -> bool {
        self.custom.get(kind).is_some_and(|infos| infos.iter().any(|info| info.group == group))
    }

    /// Every known kind, in no fixed order.
    pub fn all(&self) -> impl Iterator<Item = &KindInfo> {
        BUILT_IN.values().chain(self.custom.values()).flatten()
    }

    /// The known plural, else the one that Kubernetes' own tools would guess.
    pub fn plural(&self, group: &str, kind: &str) -> Str {
        if let Some(info) = self.get(group, kind) {
            return info.plural.clone();
        }
        let singular = kind.to_lowercase();
        match singular.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'i', 'o', 'u'])) {
            Some(stem) => format!("{stem}ies").into(),
            None if ["s", "x", "ch", "sh"].iter().any(|end| singular.ends_with(end)) => format!("{singular}es").into(),
            None => format!("{singular}s").into(),
        }
    }
}
