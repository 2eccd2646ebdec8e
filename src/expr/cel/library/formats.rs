//! Kubernetes' format library. Its complaints end up in policy messages, so they are the API server's own.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::super::val::Opaque;
use super::{Function, Result, Val, function, method, urls};
use crate::resource::names::{is_dns_word, is_label_word};

macro_rules! formats {
    ($($name:literal => $check:expr,)*) => {
        const CHECKS: &[(&str, fn(&str) -> Vec<String>)] = &[$(($name, $check)),*];

        pub(super) const FUNCTIONS: &[Function] = &[
            $(function(concat!("format.", $name), 0, |_, _| Ok(Val::opaque(Format($name)))),)*
            function("format.named", 1, |_, args| {
                let name = args[0].text()?;
                Ok(Val::optional(CHECKS.iter().find(|check| check.0 == name).map(|check| Val::opaque(Format(check.0)))))
            }),
            method("validate", 1, |_, args| validate(args[0].get()?, args[1].text()?)),
        ];
    };
}

formats! {
    "dns1123Label" => dns_label,
    "dns1123Subdomain" => dns_subdomain,
    "dns1035Label" => dns_1035_label,
    "dns1123LabelPrefix" => |text| dns_label(&completed(text)),
    "dns1123SubdomainPrefix" => |text| dns_subdomain(&completed(text)),
    "dns1035LabelPrefix" => |text| dns_1035_label(&completed(text)),
    "qualifiedName" => qualified_name,
    "labelValue" => |text| complaints(text, 63, text.is_empty() || is_label_word(text), LABEL_VALUE),
    "uri" => |text| urls::parse(text).err().into_iter().collect(),
    "uuid" => |text| unless(is_uuid(text), "does not match the UUID format"),
    "byte" => |text| unless(!text.is_empty() && BASE64_STANDARD.decode(text).is_ok(), "invalid base64"),
    "date" => |text| unless(is_date(text), "invalid date"),
    "datetime" => |text| unless(is_date_time(text), "invalid datetime"),
}

const DNS_LABEL: &str = "a lowercase RFC 1123 label must consist of lower case alphanumeric characters or '-', and must \
    start and end with an alphanumeric character (e.g. 'my-name',  or '123-abc', regex used for validation is \
    '[a-z0-9]([-a-z0-9]*[a-z0-9])?')";
const DNS_SUBDOMAIN: &str = "a lowercase RFC 1123 subdomain must consist of lower case alphanumeric characters, '-' or \
    '.', and must start and end with an alphanumeric character (e.g. 'example.com', regex used for validation is \
    '[a-z0-9]([-a-z0-9]*[a-z0-9])?(\\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*')";
const DNS_1035_LABEL: &str = "a DNS-1035 label must consist of lower case alphanumeric characters or '-', start with an \
    alphabetic character, and end with an alphanumeric character (e.g. 'my-name',  or 'abc-123', regex used for \
    validation is '[a-z]([-a-z0-9]*[a-z0-9])?')";
const NAME: &str = "must consist of alphanumeric characters, '-', '_' or '.', and must start and end with an \
    alphanumeric character (e.g. 'MyName',  or 'my.name',  or '123-abc', regex used for validation is \
    '([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]')";
const LABEL_VALUE: &str = "a valid label must be an empty string or consist of alphanumeric characters, '-', '_' or \
    '.', and must start and end with an alphanumeric character (e.g. 'MyValue',  or 'my_value',  or '12345', regex \
    used for validation is '(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])?')";

#[derive(Clone, Debug, PartialEq)]
struct Format(&'static str);

impl Opaque for Format {
    const NAME: &'static str = "kubernetes.NamedFormat";
}

fn validate(format: &Format, text: &str) -> Result<Val> {
    let found: Vec<_> = CHECKS.iter().filter(|check| check.0 == format.0).flat_map(|check| check.1(text)).collect();
    Ok(Val::optional((!found.is_empty()).then(|| found.into_iter().map(Val::from).collect())))
}

fn unless(is_valid: bool, complaint: &str) -> Vec<String> {
    if is_valid { Vec::new() } else { vec![complaint.into()] }
}

fn complaints(text: &str, longest: usize, is_valid: bool, rule: &str) -> Vec<String> {
    [unless(text.len() <= longest, &format!("must be no more than {longest} characters")), unless(is_valid, rule)]
        .concat()
}

/// A prefix may end in a dash. The server drops the character before it too.
fn completed(prefix: &str) -> String {
    match prefix.strip_suffix('-').filter(|stem| !stem.is_empty()) {
        Some(stem) => format!("{}a", &stem[..stem.floor_char_boundary(stem.len() - 1)]),
        None => prefix.into(),
    }
}

fn dns_label(text: &str) -> Vec<String> {
    let rule = if text.split('.').all(is_dns_word) { "must not contain dots" } else { DNS_LABEL };
    complaints(text, 63, is_dns_word(text), rule)
}

fn dns_subdomain(text: &str) -> Vec<String> {
    complaints(text, 253, text.split('.').all(is_dns_word), DNS_SUBDOMAIN)
}

fn dns_1035_label(text: &str) -> Vec<String> {
    complaints(text, 63, is_dns_word(text) && !text.starts_with(|c: char| c.is_ascii_digit()), DNS_1035_LABEL)
}

fn qualified_name(text: &str) -> Vec<String> {
    let (prefix, name) = text.split_once('/').map_or((None, text), |(prefix, name)| (Some(prefix), name));
    if name.contains('/') {
        return vec![format!(
            "a qualified name {NAME} with an optional DNS subdomain prefix and '/' (e.g. 'example.com/MyName')"
        )];
    }
    let empty = |part: &str| unless(!part.is_empty(), "must be non-empty");
    let of_prefix =
        prefix.into_iter().flat_map(|prefix| if prefix.is_empty() { empty(prefix) } else { dns_subdomain(prefix) });
    let of_name = empty(name).into_iter().chain(complaints(name, 63, is_label_word(name), NAME));
    of_prefix.map(|why| format!("prefix part {why}")).chain(of_name.map(|why| format!("name part {why}"))).collect()
}

/// Each dash is optional.
fn is_uuid(text: &str) -> bool {
    let rest = [8, 4, 4, 4, 12].into_iter().try_fold(text, |rest, length| {
        let rest = if length == 8 { rest } else { rest.strip_prefix('-').unwrap_or(rest) };
        rest.split_at_checked(length)
            .filter(|(group, _)| group.bytes().all(|byte| byte.is_ascii_hexdigit()))
            .map(|split| split.1)
    });
    rest == Some("")
}

fn is_date(text: &str) -> bool {
    text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok()
}

fn is_date_time(text: &str) -> bool {
    text.contains(['T', 't']) && chrono::DateTime::parse_from_rfc3339(text).is_ok()
}
