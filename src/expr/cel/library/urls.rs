//! Kubernetes' URL library. It follows Go's parser, which keeps what a browser's would normalise.

use std::fmt::Write;

use indexmap::IndexMap;

use super::super::val::{Entries, Key, Opaque};
use super::{Error, Function, Result, Val, function, method};

pub(super) const FUNCTIONS: &[Function] = &[
    function("url", 1, |_, args| {
        let parsed = parse(args[0].text()?).map(Val::opaque);
        parsed.map_err(|why| Error::failed(format_args!("URL parse error during conversion from string: {why}")))
    }),
    function("isURL", 1, |_, args| Ok(parse(args[0].text()?).is_ok().into())),
    method("getScheme", 0, |_, args| part(args, |url| &url.scheme)),
    method("getHost", 0, |_, args| part(args, |url| &url.host)),
    method("getHostname", 0, |_, args| part(args, |url| split_port(&url.host).0.trim_matches(['[', ']']))),
    method("getPort", 0, |_, args| part(args, |url| split_port(&url.host).1)),
    method("getEscapedPath", 0, |_, args| Ok(escaped(&args[0].get::<Url>()?.path).into())),
    method("getQuery", 0, |context, args| {
        let mut values = IndexMap::<_, Vec<Val>>::new();
        for (key, value) in url::form_urlencoded::parse(args[0].get::<Url>()?.query.as_bytes()) {
            context.budget.work(4 + (key.len() + value.len()) / 16)?;
            values.entry(Key::Str(key.into())).or_default().push(value.as_ref().into());
        }
        Ok(values.into_iter().map(|(key, values)| (key, values.into())).collect::<Entries>().into())
    }),
];

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Url {
    scheme: String,
    /// With its port.
    host: String,
    path: String,
    query: String,
}

impl Opaque for Url {
    const NAME: &'static str = "kubernetes.URL";
}

fn part(args: &[Val], pick: fn(&Url) -> &str) -> Result<Val> {
    Ok(pick(args[0].get()?).into())
}

/// Takes an absolute URL or an absolute path.
pub(super) fn parse(text: &str) -> std::result::Result<Url, String> {
    let refuse = |why: &str| Err(format!("parse {text:?}: {why}"));
    if text.is_empty() {
        return refuse("empty url");
    }
    if text.contains(|c: char| c.is_ascii_control()) {
        return refuse("net/url: invalid control character in URL");
    }
    let is_scheme = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphabetic())
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let whole = text.split('#').next().unwrap_or_default();
    let (scheme, rest) = match whole.split_once(':') {
        Some(("", _)) => return refuse("missing protocol scheme"),
        Some((scheme, rest)) if is_scheme(scheme) => (scheme, rest),
        _ if whole.starts_with('/') || whole == "*" => ("", whole),
        _ => return refuse("invalid URI for request"),
    };
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (authority, path) = match rest.strip_prefix("//") {
        Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
        None => ("", if rest.starts_with('/') || scheme.is_empty() { rest } else { "" }),
    };
    let host = authority.rsplit('@').next().unwrap_or_default();
    let after_name =
        if host.starts_with('[') { host.rfind(']').map(|at| at + 1) } else { host.rfind(':').or(Some(host.len())) };
    let Some(port) = after_name.map(|at| &host[at..]) else { return refuse("missing ']' in host") };
    if !port.is_empty()
        && !port.strip_prefix(':').is_some_and(|digits| digits.bytes().all(|byte| byte.is_ascii_digit()))
    {
        return refuse(&format!("invalid port {port:?} after host"));
    }
    if let Some(bad) = host.chars().find(|c| " \\^`{|}".contains(*c)) {
        return refuse(&format!("invalid character {:?} in host name", bad.to_string()));
    }
    let mut escapes = path.match_indices('%').map(|(at, _)| &path[at..path.floor_char_boundary(at + 3)]);
    if let Some(bad) = escapes.find(|escape| escape.bytes().filter(u8::is_ascii_hexdigit).count() < 2) {
        return refuse(&format!("invalid URL escape {bad:?}"));
    }
    Ok(Url { scheme: scheme.to_ascii_lowercase(), host: host.into(), path: path.into(), query: query.into() })
}

fn split_port(host: &str) -> (&str, &str) {
    host.rsplit_once(':').filter(|(_, port)| port.bytes().all(|byte| byte.is_ascii_digit())).unwrap_or((host, ""))
}

fn escaped(path: &str) -> String {
    path.bytes().fold(String::new(), |mut text, byte| {
        if byte.is_ascii_alphanumeric() || b"-_.~$&+,/:;=@!'()*[]%".contains(&byte) {
            text.push(byte.into());
        } else {
            _ = write!(text, "%{byte:02X}");
        }
        text
    })
}
