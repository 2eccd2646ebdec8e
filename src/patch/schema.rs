//! How each field of a built-in kind merges, from Kubernetes' OpenAPI (see `tools/make-api-tables`).

use std::sync::LazyLock;

use foldhash::HashMap;

use crate::yaml::Value;

/// How one field merges. The default is a custom resource's: maps merge and lists are replaced.
#[derive(Clone, Copy, Default)]
pub(super) struct Field {
    /// The type of the value, or of a list's items.
    type_name: &'static str,
    strategy: &'static str,
    patch_key: &'static str,
    /// For server-side apply: a list's keys, `set`, or `atomic` for a map.
    apply: &'static str,
    /// Whether nothing is known of the fields below either.
    is_opaque: bool,
}

static FIELDS: LazyLock<HashMap<&str, HashMap<&str, Field>>> = LazyLock::new(|| {
    let mut types: HashMap<_, HashMap<_, _>> = HashMap::default();
    for row in include_str!("schema.tsv").lines() {
        let mut cells = row.split('\t');
        let [owner, name, type_name, strategy, patch_key, apply] = std::array::from_fn(|_| cells.next().unwrap_or(""));
        types.entry(owner).or_default().insert(name, Field { type_name, strategy, patch_key, apply, is_opaque: false });
    }
    types
});

impl Field {
    pub fn root(object: &Value) -> Self {
        let (group, _) = crate::resource::split_api_version(object["apiVersion"].text());
        Self { type_name: "kinds", ..Self::default() }.child(&format!("{group}/{}", object["kind"].text()))
    }

    /// kustomize knows nothing of a custom kind, not even its metadata.
    pub fn root_in_kustomize(object: &Value) -> Self {
        Some(Self::root(object)).filter(|root| root.is_known()).unwrap_or(Self { is_opaque: true, ..Self::default() })
    }

    pub fn child(self, name: &str) -> Self {
        if self.is_opaque {
            return self;
        }
        let known = FIELDS.get(self.type_name).and_then(|fields| fields.get(name)).copied();
        let type_name = if name == "metadata" { "meta.v1.ObjectMeta" } else { "" };
        known.unwrap_or(Self { type_name, ..Self::default() })
    }

    /// An item of this list.
    pub fn item(self) -> Self {
        Self { type_name: self.type_name, ..Self::default() }
    }

    pub fn is_known(self) -> bool {
        !self.type_name.is_empty()
    }

    /// Whether a strategic merge replaces this map whole.
    pub fn is_replaced(self) -> bool {
        self.strategy == "replace"
    }

    /// The keys by which a strategic merge pairs this list's items. None pair scalars by value.
    pub fn patch_keys(self) -> Option<Vec<&'static str>> {
        // kustomize also goes by all of a list's keys, so that a port may be there for TCP and UDP.
        self.strategy.starts_with("merge").then(|| self.apply_keys().unwrap_or_else(|| split_keys(self.patch_key)))
    }

    /// The keys by which server-side apply pairs this list's items. None pair scalars by value.
    pub fn apply_keys(self) -> Option<Vec<&'static str>> {
        match self.apply {
            "" | "atomic" => None,
            "set" => Some(Vec::new()),
            keys => Some(split_keys(keys)),
        }
    }

    /// Whether server-side apply takes this map whole.
    pub fn is_atomic(self) -> bool {
        self.apply == "atomic"
    }
}

fn split_keys(keys: &'static str) -> Vec<&'static str> {
    keys.split(',').filter(|key| !key.is_empty()).collect()
}

/// What pairs `item` with its like in another list.
pub(super) fn item_key(item: &Value, keys: &[&str]) -> String {
    let part = |key: &&str| match (&item[*key], *key) {
        (Value::Null, "protocol") => "\"TCP\"".into(),
        (value, _) => value.to_string(),
    };
    if keys.is_empty() { item.to_string() } else { keys.iter().map(part).collect::<Vec<_>>().join(",") }
}
