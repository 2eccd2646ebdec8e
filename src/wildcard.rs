//! Names with `*` and `?`, as Kyverno's policies and precast's rules write them.

/// Whether `text` fits `pattern`, in which `*` is any run of characters and `?` is one.
pub(crate) fn matches(pattern: &str, text: &str) -> bool {
    let mut parts = pattern.split('*');
    let Some(mut rest) = strip_part(text, parts.next().unwrap_or_default()) else { return false };
    let Some(last) = parts.next_back() else { return rest.is_empty() };
    for part in parts.filter(|part| !part.is_empty()) {
        let after = if part.contains('?') {
            rest.char_indices().find_map(|(at, _)| strip_part(&rest[at..], part))
        } else {
            rest.split_once(part).map(|(_, after)| after)
        };
        let Some(after) = after else { return false };
        rest = after;
    }
    let mut tail = rest.chars().rev();
    last.chars().rev().all(|wanted| tail.next().is_some_and(|found| wanted == '?' || wanted == found))
}

/// Whether `text` fits any of `patterns`.
pub(crate) fn any_matches(patterns: &[impl AsRef<str>], text: &str) -> bool {
    patterns.iter().any(|pattern| matches(pattern.as_ref(), text))
}

fn strip_part<'a>(text: &'a str, part: &str) -> Option<&'a str> {
    let mut rest = text.chars();
    part.chars()
        .all(|wanted| rest.next().is_some_and(|found| wanted == '?' || wanted == found))
        .then_some(rest.as_str())
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn stars_and_question_marks() {
        for (pattern, text) in
            [("", ""), ("*", ""), ("?*", "é"), ("a*b*c", "abbc"), ("*.io", "k8s.io"), ("*a?c*", "xaabcx")]
        {
            assert!(matches(pattern, text), "{pattern} {text}");
        }
        for (pattern, text) in [("", "a"), ("?*", ""), ("a*a", "a"), ("*.io", "k8s.iox"), ("a?", "abc"), ("[a]", "a")] {
            assert!(!matches(pattern, text), "{pattern} {text}");
        }
    }
}
