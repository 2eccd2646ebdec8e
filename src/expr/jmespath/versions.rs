//! `semver_compare`, with the range syntax of Go's blang/semver: `>=1.2.0 <2.x || !3.0.0`.

use semver::Version;

use super::Result;
use super::functions::Type::Text;
use super::functions::{Call, Function, invalid};
use crate::yaml::Value;

pub(super) const FUNCTIONS: &[Function] = &[Function("semver_compare", &[Text, Text], compare)];

/// A strict semantic version, less its build metadata, which has no part in comparisons.
pub(crate) fn parse_version(text: &str) -> Option<Version> {
    Version::parse(text).ok().map(|version| Version { build: semver::BuildMetadata::EMPTY, ..version })
}

fn compare(call: &Call<'_>) -> Result<Value> {
    // Kyverno takes what is no version for 0.0.0.
    let version = parse_version(call.text(0)).unwrap_or(Version::new(0, 0, 0));
    let alternatives = call.text(1).split("||").map(|terms| meets_all(&version, terms));
    let met: Option<Vec<bool>> = alternatives.collect();
    Ok(met.ok_or_else(|| invalid("argument 2 is not a range of versions"))?.contains(&true).into())
}

fn meets_all(version: &Version, terms: &str) -> Option<bool> {
    let mut rest = terms.trim();
    let mut meets_all = true;
    loop {
        let (operator, tail) = rest.split_at(rest.find(|c: char| c.is_ascii_digit())?);
        let (bound, tail) = tail.split_once(' ').unwrap_or((tail, ""));
        meets_all &= meets(version, operator.trim(), bound)?;
        rest = tail;
        if rest.is_empty() {
            return Some(meets_all);
        }
    }
}

fn meets(version: &Version, operator: &str, bound: &str) -> Option<bool> {
    let (is_below, is_above) = match bound.strip_suffix(".x").map(|stem| stem.trim_end_matches(".x")) {
        None => parse_version(bound).map(|bound| (*version < bound, *version > bound))?,
        Some(stem) => {
            let numbers: Vec<u32> = stem.split('.').map(|part| part.parse().ok()).collect::<Option<_>>()?;
            let (first, next) = match numbers.into_iter().map(u64::from).collect::<Vec<_>>()[..] {
                [major] => (Version::new(major, 0, 0), Version::new(major + 1, 0, 0)),
                [major, minor] => (Version::new(major, minor, 0), Version::new(major, minor + 1, 0)),
                _ => return None,
            };
            (*version < first, *version >= next)
        }
    };
    Some(match operator {
        "" | "=" | "==" => !is_below && !is_above,
        "!" | "!=" => is_below || is_above,
        "<" => is_below,
        "<=" => !is_above,
        ">" => is_above,
        ">=" => !is_below,
        _ => return None,
    })
}
