//! Juju's admission webhook: labels each object with the application whose ServiceAccount sent it.

use super::Labels;
use crate::diagnostic::Diagnostic;
use crate::resource::names::{check_label_value, service_account};
use crate::resource::{Cause, Resource, ResourceSet};
use crate::yaml::{Str, Value, path};

pub(crate) const DEFAULT_KEY: &str = "app.juju.is/created-by";
const APPLICATION_KEYS: [&str; 2] = ["app.kubernetes.io/name", "juju-app"];
const OPT_OUT_KEY: &str = "model.juju.is/disable-webhook";
const IGNORED_KINDS: [&str; 4] =
    ["SelfSubjectAccessReview", "SelfSubjectRulesReview", "SubjectAccessReview", "LocalSubjectAccessReview"];

pub(super) fn run(key: &Str, requester: &Value, set: &mut ResourceSet, diagnostics: &mut Vec<Diagnostic>) {
    let Some(account) = account_of(requester, set) else {
        if let Some((namespace, name)) = service_account(requester["username"].text()) {
            let message = format!("ServiceAccount {namespace}/{name} is not in the input, so no `{key}` label is set");
            diagnostics.push(Diagnostic::note("unknown-requester", message));
        }
        return;
    };
    let Some((source, application)) =
        APPLICATION_KEYS.iter().find_map(|key| Some((*key, account.labels().get(key)?.text())))
    else {
        return;
    };
    let place = account.locate(&path!["metadata", "labels", source]);
    if let Err(why) = check_label_value(application) {
        return diagnostics.push(Diagnostic::error("bad-label", why).at(place).help("correct the label"));
    }
    let cause = Cause::new(format!("the requester {}", account.identity()), place);
    let stamp = Labels { set: vec![(key.clone(), application.into())], ..Labels::default() };
    set.edit_all(|resource| {
        if !is_exempt(resource)
            && let Ok(stamped) = stamp.apply(resource.value())
        {
            resource.replace(&cause, stamped);
        }
        None::<()>
    });
}

/// By uid, else by username. An account with another uid is an earlier or later one of that name.
fn account_of<'a>(requester: &Value, set: &'a ResourceSet) -> Option<&'a Resource> {
    let uid = requester["uid"].text();
    let uid_of = |account: &'a Resource| account.value()["metadata"]["uid"].text();
    let accounts = set.of_kind("", "ServiceAccount").map(|(_, account)| account);
    if !uid.is_empty()
        && let Some(account) = accounts.clone().find(|account| uid_of(account) == uid)
    {
        return Some(account);
    }
    let (namespace, name) = service_account(requester["username"].text())?;
    let named = accounts.filter(|account| account.name() == name && (uid.is_empty() || uid_of(account).is_empty()));
    named
        .clone()
        .find(|account| account.namespace() == namespace)
        .or_else(|| named.clone().find(|account| account.namespace().is_empty()))
}

fn is_exempt(resource: &Resource) -> bool {
    resource.labels().get(OPT_OUT_KEY).is_some()
        || IGNORED_KINDS.contains(&resource.kind())
            && matches!(resource.api_version(), "authorization.k8s.io/v1" | "authorization.k8s.io/v1beta1")
}
