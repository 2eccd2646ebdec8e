//! Kubernetes' `authorizer`: a check is built up call by call, and the host answers it.

use super::super::Question;
use super::super::val::Opaque;
use super::{Error, Function, Result, Val, method};
use crate::yaml::Str;

/// What the API server charges, so that two checks fit in an expression and three do not.
const CHECK_COST: usize = 350_000;

/// Whether somebody may do something. Empty text means none.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Check {
    /// Its namespace and name, in place of the requester.
    pub service_account: Option<(Str, Str)>,
    /// Whether the fields left empty are those of the request.
    pub of_request: bool,
    pub path: Str,
    pub group: Str,
    pub resource: Str,
    pub subresource: Option<Str>,
    pub namespace: Option<Str>,
    pub name: Option<Str>,
    pub verb: Str,
}

impl Opaque for Check {
    const NAME: &'static str = "kubernetes.authorization.Authorizer";
}

#[derive(Clone, Debug, PartialEq)]
struct Decision(bool);

impl Opaque for Decision {
    const NAME: &'static str = "kubernetes.authorization.Decision";
}

pub(super) const FUNCTIONS: &[Function] = &[
    method("serviceAccount", 2, |_, args| {
        let name = Str::from(args[2].text()?);
        refine(args, |check, namespace| check.service_account = Some((namespace, name)))
    }),
    method("path", 1, |_, args| required(args, "path").and_then(|()| refine(args, |check, path| check.path = path))),
    method("group", 1, |_, args| refine(args, |check, group| check.group = group)),
    method("resource", 1, |_, args| {
        required(args, "resource").and_then(|()| refine(args, |check, it| check.resource = it))
    }),
    method("subresource", 1, |_, args| refine(args, |check, subresource| check.subresource = Some(subresource))),
    method("namespace", 1, |_, args| refine(args, |check, namespace| check.namespace = Some(namespace))),
    method("name", 1, |_, args| refine(args, |check, name| check.name = Some(name))),
    // RBAC pays no heed to selectors.
    method("fieldSelector", 1, |_, args| refine(args, |_, _| ())),
    method("labelSelector", 1, |_, args| refine(args, |_, _| ())),
    method("check", 1, |context, args| {
        let check = Check { verb: args[1].text()?.into(), ..args[0].get::<Check>()?.clone() };
        context.budget.cost(CHECK_COST)?;
        Ok(Val::opaque(Decision(context.host.ask(Question::Allowed(&check))?.as_bool() == Some(true))))
    }),
    method("allowed", 0, |_, args| Ok(args[0].get::<Decision>()?.0.into())),
    method("errored", 0, |_, args| args[0].get::<Decision>().map(|_| false.into())),
    method("error", 0, |_, args| args[0].get::<Decision>().map(|_| "".into())),
    method("reason", 0, |_, args| args[0].get::<Decision>().map(|it| if it.0 { "RBAC: allowed" } else { "" }.into())),
];

/// `authorizer`, or `authorizer.requestResource`.
pub(in super::super) fn root(of_request: bool) -> Val {
    Val::opaque(Check { of_request, ..Check::default() })
}

fn refine(args: &[Val], change: impl FnOnce(&mut Check, Str)) -> Result<Val> {
    let mut check = args[0].get::<Check>()?.clone();
    change(&mut check, args[1].text()?.into());
    Ok(Val::opaque(check))
}

fn required(args: &[Val], what: &str) -> Result<()> {
    if args[1].text()?.trim().is_empty() {
        Err(Error::failed(format_args!("{what} must not be empty")))
    } else {
        Ok(())
    }
}
