//! Juju's admission webhook: labels each object with the application whose ServiceAccount sent it.

use super::{Context, Labels, Settings};
use crate::diagnostic::Diagnostic;
use crate::resource::names::service_account;
use crate::resource::{Cause, Resource, ResourceSet};
use crate::yaml::{Value, path};

pub(crate) const DEFAULT_KEY: &str = "app.juju.is/created-by";
const APPLICATION_KEYS: [&str; 2] = ["app.kubernetes.io/name", "juju-app"];
const OPT_OUT_KEY: &str = "model.juju.is/disable-webhook";
const IGNORED_KINDS: [&str; 4] =
    ["SelfSubjectAccessReview", "SelfSubjectRulesReview", "SubjectAccessReview", "LocalSubjectAccessReview"];

/// The label that a requester's objects get.
pub(crate) struct Stamp {
    labels: Labels,
    cause: Cause,
}

impl Stamp {
    /// None if the requester maps to no application.
    pub fn new(settings: &Settings, context: &Context, set: &ResourceSet) -> Option<Self> {
        let account = account_of(&context.requester, set)?;
        let (source, application) =
            APPLICATION_KEYS.iter().find_map(|key| Some((*key, account.labels().get(key)?.text())))?;
        Some(Self {
            labels: Labels { set: vec![(settings.created_by_key.clone(), application.into())], ..Labels::default() },
            cause: Cause::new(
                format!("the requester {}", account.identity()),
                account.locate(&path!["metadata", "labels", source]),
            ),
        })
    }

    pub(super) fn apply(&self, resource: &mut Resource) {
        if !is_exempt(resource)
            && let Ok(stamped) = self.labels.apply(resource.value())
        {
            resource.replace(&self.cause, stamped);
        }
    }
}

pub(super) fn run(settings: &Settings, context: &Context, set: &mut ResourceSet, diagnostics: &mut Vec<Diagnostic>) {
    if let Some(stamp) = Stamp::new(settings, context, set) {
        set.edit_all(|resource| {
            stamp.apply(resource);
            None::<()>
        });
    } else if let Some((namespace, name)) = service_account(context.requester["username"].text()) {
        let message = format!(
            "the input has no ServiceAccount {namespace}/{name} with an application label, so `{}` is not set",
            settings.created_by_key
        );
        diagnostics.push(Diagnostic::note("unknown-requester", message));
    }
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
