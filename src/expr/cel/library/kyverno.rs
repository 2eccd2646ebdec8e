//! Kyverno's libraries that need nothing from outside, and the cel-go extensions that only Kyverno turns on.

use std::cmp::Ordering;

use cel::common::types::CelDuration;
use sha2::Digest;

use super::super::Question;
use super::super::val::{Entries, Key, Opaque};
use super::standard::{call_named, to_text};
use super::{Context, Error, Function, Result, Val, function, lists, method, strings};
use crate::expr::go;
use crate::expr::image::Image;
use crate::expr::time::{RFC_3339, Time};
use crate::resource::names::service_account;
use crate::yaml::{Map, Str, Value, parse_value};

const MOST_NUMBERS: usize = 1000;

pub(super) const FUNCTIONS: &[Function] = &[
    function("image", 1, |_, args| reference(args[0].text()?).map(Val::opaque)),
    function("parseImageReference", 1, |_, args| reference(args[0].text()?).map(Val::opaque)),
    function("isImage", 1, |_, args| Ok(reference(args[0].text()?).is_ok().into())),
    method("registry", 0, |_, args| part(args, |image| &image.registry)),
    method("repository", 0, |_, args| part(args, |image| &image.repository)),
    method("tag", 0, |_, args| part(args, |image| &image.tag)),
    method("digest", 0, |_, args| part(args, |image| &image.digest)),
    method("identifier", 0, |_, args| {
        part(args, |image| if image.digest.is_empty() { &image.tag } else { &image.digest })
    }),
    method("containsDigest", 0, |_, args| Ok((!args[0].get::<Reference>()?.digest.is_empty()).into())),
    function("parseServiceAccount", 1, |_, args| {
        let (namespace, name) = service_account(args[0].text()?).unwrap_or_default();
        Ok(Val::TreeMap(Map::from_iter([("Name", name), ("Namespace", namespace)])))
    }),
    function("md5", 1, hash::<md5::Md5>),
    function("sha1", 1, hash::<sha1::Sha1>),
    function("sha256", 1, hash::<sha2::Sha256>),
    function("hash.md5", 1, hash::<md5::Md5>),
    function("hash.sha1", 1, hash::<sha1::Sha1>),
    function("hash.sha256", 1, hash::<sha2::Sha256>),
    function("math.round", 2, |_, args| {
        let Val::Double(number) = args[0] else { return Err(Error::NoOverload) };
        let unit = 10f64.powi(args[1].int()?.clamp(-400, 400) as i32);
        Ok(((number * unit).round() / unit).into())
    }),
    function("math.greatest", 1, |context, args| extreme(context, args, Ordering::Greater)).and_up_to(MOST_NUMBERS),
    function("math.least", 1, |context, args| extreme(context, args, Ordering::Less)).and_up_to(MOST_NUMBERS),
    function("json.unmarshal", 1, |context, args| {
        decode(context, args, |text| serde_json::from_str(text).map_err(|error| error.to_string()))
    }),
    function("json.marshal", 1, |context, args| Ok(go::json(&args[0].to_value(&context.budget, 0)?).into())),
    function("yaml.parse", 1, |context, args| decode(context, args, parse_value)),
    function("x509.decode", 1, |_, args| {
        crate::expr::x509::decode(args[0].text()?).map(|it| Val::from(&it)).map_err(Error::failed)
    }),
    function("listObjToMap", 4, pair_up),
    function("random", 0, |context, args| {
        let pattern = args.first().map_or(Ok("[0-9a-z]{8}"), Val::text)?;
        context.draws += 1;
        context.budget.work(1000)?;
        let seed = format!("{}{}", context.host.ask(Question::Seed)?.text(), context.draws);
        crate::expr::random::stand_in(pattern, &seed).map(Val::from).map_err(Error::failed)
    })
    .and_up_to(1),
    function("time.now", 0, |context, _| {
        call_named("timestamp", false, &[Val::from(&context.host.ask(Question::Now)?)])
    }),
    function("time.truncate", 2, |_, args| truncate(args)),
    function("time.toCron", 1, |_, args| Ok(time(&args[0])?.to_cron().into())),
    function("regex.replace", 3, replace).and_up_to(1),
    function("regex.extract", 2, |context, args| Ok(Val::optional(extracted(context, args, 1)?.pop()))),
    function("regex.extractAll", 2, |context, args| extracted(context, args, usize::MAX).map(Val::from)),
];

/// With go-containerregistry's defaults, which are not those of a ClusterPolicy's `images`.
#[derive(Clone, Debug, PartialEq)]
struct Reference {
    registry: Str,
    repository: Str,
    tag: Str,
    digest: Str,
}

impl Opaque for Reference {
    const NAME: &'static str = "kyverno.image";
}

fn reference(text: &str) -> Result<Reference> {
    const HUB: &str = "index.docker.io";
    let image = Image::parse(text).filter(|image| image.path.len() > 1);
    let image = image.ok_or_else(|| Error::failed(format_args!("could not parse reference: {text}")))?;
    let (registry, repository) = match image.registry {
        None | Some("docker.io" | HUB) if !image.path.contains('/') => (HUB, format!("library/{}", image.path)),
        None | Some("docker.io") => (HUB, image.path.into()),
        Some("localhost") => (HUB, format!("localhost/{}", image.path)),
        Some(registry) => (registry, image.path.into()),
    };
    Ok(Reference {
        registry: registry.into(),
        repository: repository.into(),
        tag: image.effective_tag().filter(|_| image.digest.is_none()).unwrap_or_default().into(),
        digest: image.digest.unwrap_or_default().into(),
    })
}

fn part(args: &[Val], pick: fn(&Reference) -> &Str) -> Result<Val> {
    Ok(Val::Str(pick(args[0].get()?).clone()))
}

fn hash<D: Digest>(_: &mut Context, args: &[Val]) -> Result<Val> {
    Ok(D::digest(args[0].text()?).iter().map(|byte| format!("{byte:02x}")).collect::<String>().into())
}

fn extreme(context: &Context, args: &[Val], wanted: Ordering) -> Result<Val> {
    let numbers = match args {
        [list] if list.is_list() => list.clone(),
        _ => args.to_vec().into(),
    };
    lists::extreme(context, &numbers, wanted, if wanted.is_lt() { "math.least" } else { "math.greatest" })
}

/// As in Go, every number in a decoded text is a double.
fn decode(context: &Context, args: &[Val], read: fn(&str) -> std::result::Result<Value, String>) -> Result<Val> {
    fn with_doubles(context: &Context, value: &Value) -> Result<Value> {
        context.budget.work(2)?;
        Ok(match value {
            Value::Int(number) => Value::Float(*number as f64),
            Value::List(items) => items.iter().map(|item| with_doubles(context, item)).collect::<Result<_>>()?,
            Value::Map(map) => {
                let entries = map.iter().map(|(key, value)| Ok((key.clone(), with_doubles(context, value)?)));
                Value::Map(entries.collect::<Result<_>>()?)
            }
            other => other.clone(),
        })
    }
    let text = args[0].text()?;
    context.budget.work(text.len())?;
    Ok(Val::from(&with_doubles(context, &read(text).map_err(Error::Failed)?)?))
}

/// A map from one field of each item of a list to a field of the matching item of another.
fn pair_up(context: &mut Context, args: &[Val]) -> Result<Val> {
    let (keys, values) = (lists::traverse(context, &args[0])?, args[1].items()?);
    let (key_field, value_field) = (Key::Str(args[2].text()?.into()), Key::Str(args[3].text()?.into()));
    if keys.len() != values.len() {
        return Err(Error::failed("listObjToMap takes lists of equal length"));
    }
    let pair = |(key, value): (Val, Val)| match key.entry(&key_field) {
        Some(Val::Str(key)) => Ok((Key::Str(key), value.entry(&value_field).unwrap_or(Val::Null))),
        _ => Err(Error::failed("listObjToMap needs a string under the key's name in each item")),
    };
    keys.zip(values).map(pair).collect::<Result<Entries>>().map(Val::from)
}

fn time(timestamp: &Val) -> Result<Time> {
    timestamp.as_foreign()?;
    Time::parse(RFC_3339, &to_text(timestamp)?).ok_or(Error::NoOverload)
}

fn truncate(args: &[Val]) -> Result<Val> {
    let step = args[1].as_foreign()?.downcast_ref::<CelDuration>().ok_or(Error::NoOverload)?;
    let truncated = time(&args[0])?.truncate(step.inner().num_nanoseconds().unwrap_or(0));
    let instant = truncated.ok_or_else(|| Error::failed("timestamp overflow"))?.instant;
    call_named("timestamp", false, &[instant.to_string().into()])
}

/// In the replacement, `\1` stands for a group.
fn replace(context: &mut Context, args: &[Val]) -> Result<Val> {
    let (text, pattern) = strings::search(context, args)?;
    let most = usize::try_from(args.get(3).map_or(Ok(-1), Val::int)?).unwrap_or(usize::MAX);
    let (mut replaced, mut end) = (String::new(), 0);
    for groups in pattern.captures_iter(text).take(most) {
        strings::pay(context, text, groups.get_match())?;
        replaced.push_str(&text[end..groups.get_match().start()]);
        end = groups.get_match().end();
        let mut characters = args[2].text()?.chars();
        while let Some(character) = characters.next() {
            match (character == '\\').then(|| characters.next()) {
                None | Some(Some('\\')) => replaced.push(character),
                Some(Some(digit @ '0'..='9')) if (digit as usize - '0' as usize) < groups.len() => {
                    let group = groups.get(digit as usize - '0' as usize).map_or("", |group| group.as_str());
                    context.budget.bytes(group.len())?;
                    replaced.push_str(group);
                }
                Some(_) => return Err(Error::failed("a backslash in the replacement needs a group's number after it")),
            }
            context.budget.work(1)?;
        }
    }
    Ok((replaced + &text[end..]).into())
}

/// The matches, or their one group if the pattern has one.
fn extracted(context: &Context, args: &[Val], most: usize) -> Result<Vec<Val>> {
    let (text, pattern) = strings::search(context, args)?;
    let group = pattern.captures_len() - 1;
    if group > 1 {
        return Err(Error::failed("the regular expression has more than one capturing group"));
    }
    let mut kept = Vec::new();
    for groups in pattern.captures_iter(text).take(most) {
        strings::pay(context, text, groups.get_match())?;
        kept.extend(groups.get(group).filter(|found| group == 0 || !found.is_empty()).map(|it| it.as_str().into()));
    }
    Ok(kept)
}
