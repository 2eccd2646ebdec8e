//! The syntax of names, label keys and label values, as the API server checks it.

fn is_word(text: &str, is_edge: fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(is_edge)
        && bytes.last().is_some_and(is_edge)
        && bytes.iter().all(|byte| is_edge(byte) || inner.contains(byte))
}

pub(crate) fn is_dns_word(text: &str) -> bool {
    is_word(text, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(), b"-")
}

/// Whether `text` can name a namespace.
pub(crate) fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_dns_word(text)
}

/// Whether `text` can name most other objects.
pub(crate) fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_dns_word)
}

pub(crate) fn is_label_word(text: &str) -> bool {
    is_word(text, u8::is_ascii_alphanumeric, b"-_.")
}

fn is_label_name(text: &str) -> bool {
    text.len() <= 63 && is_label_word(text)
}

const NAME_RULE: &str = "at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";

pub(crate) fn check_label_key(key: &str) -> Result<(), String> {
    match key.split_once('/') {
        Some((prefix, _)) if !is_dns_subdomain(prefix) => {
            Err(format!("`{key}` is not a label key: the part before `/` must be a lower-case DNS name"))
        }
        Some((_, name)) if is_label_name(name) => Ok(()),
        None if is_label_name(key) => Ok(()),
        _ => Err(format!("`{key}` is not a label key: its name takes {NAME_RULE}")),
    }
}

pub(crate) fn check_label_value(value: &str) -> Result<(), String> {
    if value.is_empty() || is_label_name(value) {
        return Ok(());
    }
    Err(format!("`{value}` is not a label value, which takes {NAME_RULE}"))
}

/// The namespace and name in a username of the form `system:serviceaccount:NAMESPACE:NAME`.
pub(crate) fn service_account(username: &str) -> Option<(&str, &str)> {
    username.strip_prefix("system:serviceaccount:")?.split_once(':')
}
