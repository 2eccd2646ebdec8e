//! Kyverno's functions on text: editing, matching, encoding and parsing.

use std::net::IpAddr;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::Digest;

use super::functions::Type::{Number, Text, TextOrNumber};
use super::functions::{Call, Function, invalid};
use super::{Error, Result};
use crate::expr::image::Image;
use crate::expr::{go, random, regex, x509};
use crate::wildcard;
use crate::yaml::{self, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    Function("base64_decode", &[Text], |call| {
        let bytes =
            STANDARD.decode(call.text(0).replace(['\r', '\n'], "")).map_err(|_| invalid("this is not base64"))?;
        Ok(String::from_utf8_lossy(&bytes).as_ref().into())
    }),
    Function("base64_encode", &[Text], |call| Ok(STANDARD.encode(call.text(0)).into())),
    Function("compare", &[Text, Text], |call| Ok(Value::Int(call.text(0).cmp(call.text(1)) as i64))),
    Function("equal_fold", &[Text, Text], |call| {
        Ok((call.text(0).to_lowercase() == call.text(1).to_lowercase()).into())
    }),
    Function("image_normalize", &[Text], |call| {
        Ok(Image::parse(call.text(0)).ok_or_else(|| invalid("this is not an image reference"))?.normalized().into())
    }),
    Function("is_external_url", &[Text], is_external_url),
    Function("md5", &[Text], |call| Ok(hex(&md5::Md5::digest(call.text(0))))),
    Function("parse_json", &[Text], |call| {
        parsed(call, serde_json::from_str(call.text(0)).map_err(|_| invalid("this is not JSON"))?)
    }),
    Function("parse_yaml", &[Text], |call| {
        parsed(call, yaml::parse_value(call.text(0)).map_err(|_| invalid("this is not YAML"))?)
    }),
    Function("path_canonicalize", &[Text], |call| Ok(go::clean_path(call.text(0)).into())),
    Function("pattern_match", &[Text, TextOrNumber], |call| {
        Ok(wildcard::matches(call.text(0), &go::text(call.value(1))).into())
    }),
    Function("random", &[Text], |call| {
        let text = random::stand_in(call.text(0), &call.scope.seed()).map_err(invalid)?;
        call.scope.meter().charge(text.len()).map(|()| text.into())
    }),
    Function("regex_match", &[Text, TextOrNumber], |call| Ok(pattern(call)?.is_match(&go::text(call.value(1))).into())),
    Function("regex_replace_all", &[Text, TextOrNumber, TextOrNumber], |call| regex_replace(call, true)),
    Function("regex_replace_all_literal", &[Text, TextOrNumber, TextOrNumber], |call| regex_replace(call, false)),
    Function("replace", &[Text, Text, Text, Number], |call| {
        replace(call, usize::try_from(call.number(3) as i64).unwrap_or(usize::MAX))
    }),
    Function("replace_all", &[Text, Text, Text], |call| replace(call, usize::MAX)),
    Function("sha1", &[Text], |call| Ok(hex(&sha1::Sha1::digest(call.text(0))))),
    Function("sha256", &[Text], |call| Ok(hex(&sha2::Sha256::digest(call.text(0))))),
    Function("split", &[Text, Text], split),
    Function("to_boolean", &[Text], |call| {
        Ok(Value::Bool(call.text(0).to_lowercase().parse().map_err(|_| invalid("the text must be true or false"))?))
    }),
    Function("to_lower", &[Text], |call| Ok(map_characters(call.text(0), char::to_lowercase))),
    Function("to_upper", &[Text], |call| Ok(map_characters(call.text(0), char::to_uppercase))),
    Function("trim", &[Text, Text], |call| {
        let unwanted: foldhash::HashSet<_> = call.text(1).chars().collect();
        Ok(call.text(0).trim_matches(|c| unwanted.contains(&c)).into())
    }),
    Function("trim_prefix", &[Text, Text], |call| {
        Ok(call.text(0).strip_prefix(call.text(1)).unwrap_or(call.text(0)).into())
    }),
    Function("truncate", &[Text, Number], |call| {
        Ok(call.text(0).chars().take(call.number(1) as usize).collect::<String>().into())
    }),
    Function("x509_decode", &[Text], |call| parsed(call, x509::decode(call.text(0)).map_err(invalid)?)),
];

fn parsed(call: &Call<'_>, value: Value) -> Result<Value> {
    call.scope.meter().weigh(&value).map(|()| value)
}

fn hex(bytes: &[u8]) -> Value {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into()
}

/// Go maps one character to one, so `ß` stays.
fn map_characters<I: ExactSizeIterator<Item = char>>(text: &str, map: fn(char) -> I) -> Value {
    let one = |c| if map(c).len() == 1 { map(c).next().unwrap_or(c) } else { c };
    text.chars().map(one).collect::<String>().into()
}

fn replace(call: &Call<'_>, most: usize) -> Result<Value> {
    let (text, old, new) = (call.text(0), call.text(1), call.text(2));
    call.scope.meter().charge_text(text.matches(old).take(most).count().saturating_mul(new.len()))?;
    Ok(text.replacen(old, new, most).into())
}

/// The regular expression in the first argument, paid for.
fn pattern(call: &Call<'_>) -> Result<Arc<regex::Regex>> {
    let regex = regex::compile(call.text(0)).map_err(invalid)?;
    call.scope.meter().charge(regex.weight).map(|()| regex)
}

fn regex_replace(call: &Call<'_>, expands_groups: bool) -> Result<Value> {
    let regex = pattern(call)?;
    let (text, new) = (go::text(call.value(1)), go::text(call.value(2)));
    let references = if expands_groups { new.matches('$').count() } else { 0 };
    let (mut result, mut done) = (String::new(), 0);
    for groups in regex.captures_iter(&text) {
        let whole = groups.get_match();
        call.scope.meter().charge(regex::next_match_weight(text.len() - done))?;
        call.scope.meter().charge_text(new.len().saturating_add(references.saturating_mul(whole.len())))?;
        result.push_str(&text[done..whole.start()]);
        if expands_groups {
            groups.expand(&new, &mut result);
        } else {
            result.push_str(&new);
        }
        done = whole.end();
    }
    Ok((result + &text[done..]).into())
}

fn split(call: &Call<'_>) -> Result<Value> {
    let (text, separator) = (call.text(0), call.text(1));
    let parts = text.split(separator).filter(|part| !separator.is_empty() || !part.is_empty());
    call.scope.meter().charge(parts.clone().count())?;
    Ok(parts.map(Value::from).collect())
}

fn is_external_url(call: &Call<'_>) -> Result<Value> {
    let url = url::Url::parse(call.text(0)).map_err(|_| invalid("this is not a URL"))?;
    let host = url.host_str().ok_or_else(|| invalid("the URL has no host"))?;
    let is_internal = match host.trim_matches(['[', ']']).parse().map(|address: IpAddr| address.to_canonical()) {
        Ok(IpAddr::V4(address)) => address.is_loopback() || address.is_private(),
        Ok(IpAddr::V6(address)) => address.is_loopback() || address.is_unique_local(),
        Err(_) if host == "localhost" => true,
        Err(_) => return Err(Error::Undecided("`is_external_url` looks the host up in the cluster's DNS".into())),
    };
    Ok((!is_internal).into())
}
