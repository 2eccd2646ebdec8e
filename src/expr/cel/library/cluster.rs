//! Kyverno's libraries that reach outside the request. The host answers from the input and its mocks.

use super::super::Question;
use super::super::val::Opaque;
use super::{Context, Error, Function, Result, Val, function, lists, method};
use crate::resource::Selector;
use crate::yaml::{Map, Str, Value};

pub(super) const FUNCTIONS: &[Function] = &[
    function("resource.Get", 2, get).and_up_to(2),
    function("resource.List", 1, list).and_up_to(3),
    function("resource.Post", 3, |_, _| Err(Error::Undecided("only a cluster can answer `resource.Post`".into())))
        .and_up_to(1),
    function("resource.ToGVR", 2, |context, args| {
        let (api_version, kind) = (args[0].text()?, args[1].text()?);
        let resource = context.host.ask(Question::Plural { api_version, kind })?;
        Ok(Val::opaque(Resource { api_version: api_version.into(), plural: resource.text().into() }))
    }),
    function("image.GetMetadata", 1, |context, args| ask(context, Question::Image(args[0].text()?))),
    function("globalContext.Get", 1, global_context).and_up_to(1),
    function("http.Get", 1, |context, args| request(context, "GET", &args[0])).and_up_to(1),
    function("http.Post", 2, |context, args| request(context, "POST", &args[0])).and_up_to(1),
    function("http.Client", 1, |_, _| Ok(http_client())),
    method("Get", 1, |context, args| args[0].get::<Client>().and_then(|_| request(context, "GET", &args[1])))
        .and_up_to(1),
    method("Post", 2, |context, args| args[0].get::<Client>().and_then(|_| request(context, "POST", &args[1])))
        .and_up_to(1),
    function("generator.Apply", 1, apply).and_up_to(1),
];

#[derive(Clone, Debug, PartialEq)]
struct Client;

impl Opaque for Client {
    const NAME: &'static str = "http.Context";
}

pub(in super::super) fn http_client() -> Val {
    Val::opaque(Client)
}

#[derive(Clone, Debug, PartialEq)]
struct Resource {
    api_version: Str,
    plural: Str,
}

impl Opaque for Resource {
    const NAME: &'static str = "schema.GroupVersionResource";
}

fn ask(context: &Context, question: Question<'_>) -> Result<Val> {
    context.host.ask(question).map(|answer| Val::from(&answer))
}

fn request(context: &Context, method: &str, url: &Val) -> Result<Val> {
    ask(context, Question::Http { method, url: url.text()? })
}

fn global_context(context: &mut Context, args: &[Val]) -> Result<Val> {
    ask(context, Question::GlobalContext { name: args[0].text()?, projection: args.get(1).map_or(Ok(""), Val::text)? })
}

/// The API version and plural that the arguments start with, and the rest of them.
fn addressed(args: &[Val]) -> Result<(&str, &str, &[Val])> {
    match args {
        [Val::Str(api_version), Val::Str(plural), rest @ ..] => Ok((api_version, plural, rest)),
        _ => args[0].get::<Resource>().map(|it| (it.api_version.as_str(), it.plural.as_str(), &args[1..])),
    }
}

/// A namespaced policy's calls leave the namespace out.
fn namespace(args: &[Val]) -> Result<Option<&str>> {
    if args.len() > 1 { Err(Error::NoOverload) } else { args.first().map(Val::text).transpose() }
}

fn get(context: &mut Context, args: &[Val]) -> Result<Val> {
    let (api_version, resource, rest) = addressed(args)?;
    let (name, rest) = rest.split_last().ok_or(Error::NoOverload)?;
    ask(context, Question::Get { api_version, resource, namespace: namespace(rest)?, name: name.text()? })
}

fn list(context: &mut Context, args: &[Val]) -> Result<Val> {
    let (api_version, resource, rest) = addressed(args)?;
    let (selector, rest) = match rest.split_last() {
        Some((labels, rest)) if labels.is_map() => (Selector::from_labels(&labels.to_value(&context.budget, 0)?), rest),
        _ => (Selector::default(), rest),
    };
    let all = context.host.ask(Question::List { api_version, resource, namespace: namespace(rest)? })?;
    context.budget.work(all.items().len())?;
    let items = all.items().iter().filter(|item| selector.matches(&item["metadata"]["labels"])).cloned().collect();
    let list = [("apiVersion", "v1".into()), ("kind", "List".into()), ("items", items)];
    Ok(Val::TreeMap(Map::from_iter::<[(&str, Value); 3]>(list)))
}

fn apply(context: &mut Context, args: &[Val]) -> Result<Val> {
    let (objects, rest) = args.split_last().ok_or(Error::NoOverload)?;
    let namespace = namespace(rest)?.map(String::from);
    for object in lists::traverse(context, objects)? {
        let object = object.to_value(&context.budget, 0)?;
        let each = object["items"].as_list().map_or(std::slice::from_ref(&object), |items| items);
        context.generated.extend(each.iter().map(|object| (namespace.clone(), object.clone())));
    }
    Ok(true.into())
}
