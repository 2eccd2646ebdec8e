//! Checks a server's certificate, where the input has it, against the bundle that its callers will trust.

use std::cell::OnceCell;

use foldhash::HashMap;
use x509_parser::prelude::{GeneralName, X509Certificate};

use super::bundle::Bundle;
use super::slots;
use super::sources::{Request, secret_text};
use crate::diagnostic::Diagnostic;
use crate::resource::{Resource, ResourceSet, Selector, pod};
use crate::yaml::{Path, Value, path};

/// A Secret with a `tls.crt`.
struct Held<'a> {
    secret: &'a Resource,
    chain: Bundle,
    names: Vec<String>,
    is_ca: bool,
}

pub(super) struct Servers<'a> {
    set: &'a ResourceSet,
    /// By namespace.
    held: OnceCell<HashMap<&'a str, Vec<Held<'a>>>>,
    /// Pod templates, by namespace.
    pods: OnceCell<HashMap<&'a str, Vec<&'a Value>>>,
}

fn by_namespace<'a, T>(found: impl Iterator<Item = (&'a Resource, T)>) -> HashMap<&'a str, Vec<T>> {
    let mut groups: HashMap<_, Vec<_>> = HashMap::default();
    found.for_each(|(resource, item)| groups.entry(resource.namespace()).or_default().push(item));
    groups
}

fn held_by(secret: &Resource) -> Option<Held<'_>> {
    let chain = Bundle::salvage(&secret_text(secret, "tls.crt")?.1);
    let certificates = chain.certificates();
    let leaf = certificates.first()?;
    let alternatives = leaf.subject_alternative_name().ok().flatten().map(|found| &found.value.general_names);
    let dns_name =
        |name: &GeneralName<'_>| if let GeneralName::DNSName(name) = name { Some(name.to_string()) } else { None };
    let (names, is_ca) = (alternatives.into_iter().flatten().filter_map(dns_name).collect(), leaf.is_ca());
    drop(certificates);
    Some(Held { secret, chain, names, is_ca })
}

fn covers(name: &str, host: &str) -> bool {
    let parent = host.split_once('.').map(|(_, parent)| parent);
    name.eq_ignore_ascii_case(host) || name.strip_prefix("*.").is_some_and(|suffix| Some(suffix) == parent)
}

/// Whether the first of `chain` is trusted, itself or through the others in their order.
fn is_trusted(chain: &[X509Certificate<'_>], roots: &[X509Certificate<'_>]) -> bool {
    let signed = |child: &X509Certificate<'_>, issuer: &X509Certificate<'_>| {
        child.issuer().as_raw() == issuer.subject().as_raw()
            && child.verify_signature(Some(issuer.public_key())).is_ok()
    };
    let issuers = std::iter::successors(chain.first(), |child| chain[1..].iter().find(|issuer| signed(child, issuer)));
    issuers.take(chain.len()).any(|link| roots.iter().any(|root| root == link || signed(link, root)))
}

impl<'a> Servers<'a> {
    pub fn new(set: &'a ResourceSet) -> Self {
        Self { set, held: OnceCell::new(), pods: OnceCell::new() }
    }

    /// A warning for the first server of `injected` that callers would not accept.
    pub fn check(&self, target: &Resource, injected: &Value, request: &Request) -> Option<Diagnostic> {
        slots(injected).iter().find_map(|slot| {
            let at = Path::from(&slot[..slot.len() - 1]).child("service");
            let (flaw, source) = self.flaw(&injected[&at], &injected[slot], request)?;
            let warning =
                Diagnostic::warning("ca-serving-mismatch", format!("the certificate of {} {flaw}", source.identity()));
            let help = "issue it from this CA for NAME.NAMESPACE.svc, or the API server's calls will fail";
            let warning = warning.at(target.locate(if injected[&at].is_null() { slot } else { &at }));
            Some(warning.related(source.locate(&path!["metadata", "name"]), "the serving certificate").help(help))
        })
    }

    fn flaw(&self, service: &Value, field: &Value, request: &Request) -> Option<(String, &'a Resource)> {
        let (namespace, name) = (service["namespace"].text(), service["name"].text());
        let host = format!("{name}.{namespace}.svc");
        let is_named = |held: &Held<'_>| held.names.iter().any(|name| covers(name, &host));
        let misnamed = || format!("does not name {host}");
        let all = self.held.get_or_init(|| {
            by_namespace(self.set.of_kind("", "Secret").filter_map(|(_, secret)| Some((secret, held_by(secret)?))))
        });
        let referenced = request.secret(self.set);
        let nearby =
            all.get(if service.is_null() { referenced?.namespace() } else { namespace }).map_or(&[][..], |held| held);
        let mounted = if nearby.is_empty() { Vec::new() } else { self.secrets_behind(namespace, name) };
        let serves = |held: &&Held<'_>| {
            let is_meant = referenced.is_some_and(|secret| secret.identity() == held.secret.identity())
                || mounted.contains(&held.secret.name());
            // A CA's own certificate serves nothing, unless it was also given names.
            is_named(held) || is_meant && !(held.is_ca && held.names.is_empty())
        };
        let mut candidates: Vec<_> = nearby.iter().filter(serves).collect();
        candidates.sort_by_key(|held| !is_named(held));
        let Some(first) = candidates.first() else {
            let certificate =
                request.certificate(self.set).filter(|found| found.value()["spec"]["isCA"].as_bool() != Some(true))?;
            let names = certificate.value()["spec"]["dnsNames"].items();
            let fits = service.is_null()
                || certificate.namespace() != namespace
                || names.iter().any(|name| covers(name.text(), &host));
            return (!fits).then(|| (misnamed(), certificate));
        };
        let bundle = Bundle::from_field(field);
        let flaw_of = |held: &Held<'_>| {
            let untrusted = (!is_trusted(&held.chain.certificates(), &bundle.certificates()))
                .then(|| "does not chain to the bundle".to_owned());
            let flaws: Vec<_> =
                untrusted.into_iter().chain((!service.is_null() && !is_named(held)).then(misnamed)).collect();
            (!flaws.is_empty()).then(|| flaws.join(" and "))
        };
        candidates.iter().all(|held| flaw_of(held).is_some()).then(|| Some((flaw_of(first)?, first.secret)))?
    }

    /// The Secrets that a Service's pods mount.
    fn secrets_behind(&self, namespace: &str, name: &str) -> Vec<&'a str> {
        let service = self.set.find("", "Service", namespace, name);
        let selector = service.map(|service| Selector::from_labels(&service.value()["spec"]["selector"]));
        let Some(selector) = selector.filter(|selector| !selector.is_empty()) else { return Vec::new() };
        let pods = self.pods.get_or_init(|| {
            by_namespace(self.set.iter().filter_map(|(_, found)| Some((found, pod::template(found.value())?.1))))
        });
        let selected =
            pods.get(namespace).into_iter().flatten().filter(|pod| selector.matches(&pod["metadata"]["labels"]));
        selected
            .flat_map(|pod| pod["spec"]["volumes"].items())
            .filter_map(|volume| volume["secret"]["secretName"].as_str())
            .collect()
    }
}
