//! Regular expressions, and the string functions that read lists or whose result can outgrow their arguments.

use std::sync::Arc;

use cel::common::types::{CelBytes, CelDuration, CelTimestamp, CelType};

use super::super::val::Opaque;
use super::standard::{byte_count, call_named, to_text};
use super::{Context, Error, Function, Result, Val, function, lists, method};
use crate::expr::regex::{self, Regex};

pub(super) const FUNCTIONS: &[Function] = &[
    function("matches", 2, matches),
    method("matches", 1, matches),
    method("find", 1, |context, args| {
        let (text, pattern) = search(context, args)?;
        Ok(pattern.find(text).map_or("", |found| found.as_str()).into())
    }),
    method("findAll", 1, |context, args| {
        let (text, pattern) = search(context, args)?;
        let most = usize::try_from(args.get(2).map_or(Ok(-1), Val::int)?).unwrap_or(usize::MAX);
        pattern.find_iter(text).take(most).map(|found| pay(context, text, found).map(Val::from)).collect()
    })
    .and_up_to(1),
    method("join", 0, |context, args| {
        let separator = args.get(1).map_or(Ok(""), Val::text)?;
        let mut joined = String::new();
        for (at, item) in lists::traverse(context, &args[0])?.enumerate() {
            context.budget.bytes(separator.len() + byte_count(&item))?;
            joined.extend([if at == 0 { "" } else { separator }, item.text()?]);
        }
        Ok(joined.into())
    })
    .and_up_to(1),
    method("replace", 2, |context, args| {
        let (text, old, new) = (args[0].text()?, args[1].text()?, args[2].text()?);
        context.budget.scan(text.len() * 2)?;
        context.budget.bytes(text.matches(old).count().saturating_mul(new.len()))?;
        call_named("replace", true, args)
    })
    .and_up_to(1),
    method("split", 1, |context, args| {
        let (text, separator) = (args[0].text()?, args[1].text()?);
        context.budget.scan(text.len() * 2)?;
        context.budget.work(text.matches(separator).count() * 4)?;
        call_named("split", true, args)
    })
    .and_up_to(1),
    method("contains", 1, |context, args| {
        let (text, part) = (args[0].text()?, args[1].text()?);
        context.budget.cost(text.len().div_ceil(10).saturating_mul(part.len().div_ceil(10)))?;
        Ok(text.contains(part).into())
    }),
    method("indexOf", 1, |context, args| seek(context, "indexOf", args)).and_up_to(1),
    method("lastIndexOf", 1, |context, args| seek(context, "lastIndexOf", args)).and_up_to(1),
    method("format", 1, |context, args| {
        let flat = |item: Val| match item.count() {
            Some(_) => literal(context, &item).map(Val::from),
            None => context.budget.bytes(byte_count(&item)).map(|()| item),
        };
        let arguments = lists::traverse(context, &args[1])?.map(flat).collect::<Result<Val>>()?;
        call_named("format", true, &[args[0].clone(), arguments])
    }),
    function("jsonpatch.escapeKey", 1, |_, args| Ok(args[0].text()?.replace('~', "~0").replace('/', "~1").into())),
];

#[derive(Clone, Debug)]
struct Pattern(Arc<Regex>);

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

impl Opaque for Pattern {
    const NAME: &'static str = "regex";
}

/// Whether the function's second argument, a receiver included, is a regular expression.
pub(in super::super) fn takes_pattern(name: &str) -> bool {
    matches!(name, "matches" | "find" | "findAll") || name.starts_with("regex.")
}

/// What to pass in place of a literal pattern, so that it is compiled once.
pub(in super::super) fn compiled_pattern(source: &Val) -> Result<Val> {
    regex::compile(source.text()?).map(|regex| Val::opaque(Pattern(regex))).map_err(Error::Failed)
}

/// The text and the pattern of a search, paid for.
pub(super) fn search<'v>(context: &Context, args: &'v [Val]) -> Result<(&'v str, Arc<Regex>)> {
    /// In values: about what compiling the least pattern takes.
    const COMPILING: usize = 500;
    let text = args[0].text()?;
    let regex = match args[1].get::<Pattern>() {
        Ok(pattern) => Arc::clone(&pattern.0),
        Err(_) => {
            let regex = regex::compile(args[1].text()?).map_err(Error::Failed)?;
            context.budget.work(COMPILING + regex.weight * 4).map(|()| regex)?
        }
    };
    context.budget.cost((text.len() + 1).div_ceil(10).saturating_mul(regex.as_str().len().div_ceil(4)))?;
    Ok((text, regex))
}

/// What was `found` in `text`, once the search for it is paid for.
pub(super) fn pay<'t>(context: &Context, text: &str, found: ::regex::Match<'t>) -> Result<&'t str> {
    context.budget.work(regex::next_match_weight(text.len() - found.start()) * 2).map(|()| found.as_str())
}

fn matches(context: &mut Context, args: &[Val]) -> Result<Val> {
    search(context, args).map(|(text, pattern)| pattern.is_match(text).into())
}

/// The crate's search tries every position in turn.
fn seek(context: &Context, name: &str, args: &[Val]) -> Result<Val> {
    let (text, part) = (args[0].text()?, args[1].text()?);
    context.budget.scan(text.len())?;
    context.budget.bytes(text.len().saturating_mul(part.len().div_ceil(16)))?;
    call_named(name, true, args)
}

/// A value inside a list or map, as `%s` writes it in version 2 of cel-go's strings, which both dialects use.
fn literal(context: &Context, value: &Val) -> Result<String> {
    let text = match value {
        Val::Null => "null".into(),
        Val::Str(text) => format!("{text:?}"),
        Val::Double(number) => format!("{number:.6}"),
        Val::Foreign(foreign) => match foreign.downcast_ref::<CelType>() {
            Some(named) => named.name().into(),
            None if foreign.downcast_ref::<CelBytes>().is_some() => format!("b{:?}", to_text(value)?),
            None if foreign.downcast_ref::<CelDuration>().is_some() => format!("duration({:?})", to_text(value)?),
            None if foreign.downcast_ref::<CelTimestamp>().is_some() => format!("timestamp({:?})", to_text(value)?),
            None => return Err(Error::NoOverload),
        },
        _ if value.is_list() => {
            let items: Result<Vec<_>> = value.items()?.map(|item| literal(context, &item)).collect();
            format!("[{}]", items?.join(", "))
        }
        _ if value.is_map() => {
            let entries = value.sorted_entries()?.into_iter();
            let entry =
                |(key, value)| Ok(format!("{}:{}", literal(context, &Val::from(key))?, literal(context, &value)?));
            format!("{{{}}}", entries.map(entry).collect::<Result<Vec<_>>>()?.join(", "))
        }
        _ => to_text(value)?,
    };
    context.budget.work(2)?;
    context.budget.bytes(text.len()).map(|()| text)
}
