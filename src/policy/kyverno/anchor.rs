//! The anchors that a key of a pattern or patch can wear.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Anchor {
    /// `(key)`
    Condition,
    /// `<(key)`
    Global,
    /// `=(key)`
    IfPresent,
    /// `X(key)`
    Negation,
    /// `^(key)`
    Existence,
    /// `+(key)`
    AddIfAbsent,
}

/// The anchor of `key`, and the bare key.
pub(super) fn split(key: &str) -> (Option<Anchor>, &str) {
    let parts = key.trim().strip_suffix(')').and_then(|open| open.split_once('('));
    let Some((sign, bare)) = parts.filter(|(_, bare)| !bare.is_empty()) else { return (None, key) };
    let anchor = match sign {
        "" => Anchor::Condition,
        "<" => Anchor::Global,
        "=" => Anchor::IfPresent,
        "X" => Anchor::Negation,
        "^" => Anchor::Existence,
        "+" => Anchor::AddIfAbsent,
        _ => return (None, key),
    };
    (Some(anchor), bare)
}
