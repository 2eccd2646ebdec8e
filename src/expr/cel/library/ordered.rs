//! Kubernetes' quantity and semantic version libraries, which share their comparisons.

use std::cmp::Ordering;

use super::super::val::Opaque;
use super::{Error, Function, Result, Val, function, method};
use crate::resource::quantity::Quantity;

pub(super) const FUNCTIONS: &[Function] = &[
    method("compareTo", 1, |_, args| compare(args).map(|order| Val::Int(order as i64))),
    method("isGreaterThan", 1, |_, args| compare(args).map(|order| order.is_gt().into())),
    method("isLessThan", 1, |_, args| compare(args).map(|order| order.is_lt().into())),
    function("quantity", 1, |_, args| quantity(args[0].text()?).map(Val::opaque)),
    function("isQuantity", 1, |_, args| Ok(Quantity::parse(args[0].text()?).is_some().into())),
    function("sign", 1, |_, args| Ok(args[0].get::<Quantity>()?.sign().into())),
    method("sign", 0, |_, args| Ok(args[0].get::<Quantity>()?.sign().into())),
    method("isInteger", 0, |_, args| Ok(args[0].get::<Quantity>()?.as_i64().is_some().into())),
    method("asInteger", 0, |_, args| {
        args[0]
            .get::<Quantity>()?
            .as_i64()
            .map(Val::Int)
            .ok_or_else(|| Error::failed("cannot convert value to integer"))
    }),
    method("asApproximateFloat", 0, |_, args| Ok(args[0].get::<Quantity>()?.as_f64().into())),
    method("add", 1, |_, args| combine(args, Quantity::checked_add)),
    method("sub", 1, |_, args| combine(args, Quantity::checked_sub)),
    function("semver", 1, |_, args| version(args).map(Val::opaque)).and_up_to(1),
    function("isSemver", 1, |_, args| args[0].text().map(|_| version(args).is_ok().into())).and_up_to(1),
    method("major", 0, |_, args| Ok(Val::Int(args[0].get::<Version>()?.0.major as i64))),
    method("minor", 0, |_, args| Ok(Val::Int(args[0].get::<Version>()?.0.minor as i64))),
    method("patch", 0, |_, args| Ok(Val::Int(args[0].get::<Version>()?.0.patch as i64))),
];

impl Opaque for Quantity {
    const NAME: &'static str = "kubernetes.Quantity";
}

/// Without its build metadata, which plays no part in comparisons.
#[derive(Clone, Debug, PartialEq)]
struct Version(semver::Version);

impl Opaque for Version {
    const NAME: &'static str = "kubernetes.Semver";
}

fn compare(args: &[Val]) -> Result<Ordering> {
    match args[0].get::<Quantity>() {
        Ok(quantity) => Ok(quantity.cmp(args[1].get()?)),
        Err(_) => Ok(args[0].get::<Version>()?.0.cmp(&args[1].get::<Version>()?.0)),
    }
}

fn quantity(text: &str) -> Result<Quantity> {
    Quantity::parse(text).ok_or_else(|| {
        let suffix = text.trim_start_matches(['+', '-']).trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
        let is_suffix_like =
            !text.is_empty() && !suffix.is_empty() && suffix.chars().all(|c| "eEinumkKMGTP".contains(c));
        Error::failed(if is_suffix_like {
            "unable to parse quantity's suffix"
        } else {
            "quantities must match the regular expression '^([+-]?[0-9.]+)([eEinumkKMGTP]*[-+]?[0-9]*)$'"
        })
    })
}

fn combine(args: &[Val], operation: fn(Quantity, Quantity) -> Option<Quantity>) -> Result<Val> {
    let other = args[1].int().map(Quantity::from).or_else(|_| args[1].get().copied())?;
    operation(*args[0].get()?, other).map(Val::opaque).ok_or_else(|| Error::failed("the quantity is too large"))
}

/// A second argument of true forgives a leading `v`, leading zeros and missing parts.
fn version(args: &[Val]) -> Result<Version> {
    let mut text = args[0].text()?.to_owned();
    if args.get(1).map_or(Ok(false), Val::truth)? {
        let unpadded = |part: &str| match part.trim_start_matches('0') {
            rest if rest.len() < part.len() && !rest.starts_with(|c: char| c.is_ascii_digit()) => format!("0{rest}"),
            rest => rest.to_owned(),
        };
        let mut parts: Vec<_> = text.strip_prefix('v').unwrap_or(&text).splitn(3, '.').map(unpadded).collect();
        parts.resize(3, "0".into());
        text = parts.join(".");
    }
    if text.splitn(3, '.').count() < 3 {
        return Err(Error::failed(if text.is_empty() {
            "Version string empty"
        } else {
            "No Major.Minor.Patch elements found"
        }));
    }
    let parsed = semver::Version::parse(&text).map_err(Error::failed)?;
    Ok(Version(semver::Version { build: semver::BuildMetadata::EMPTY, ..parsed }))
}
