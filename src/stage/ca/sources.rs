//! Where a CA comes from.

use std::path::PathBuf;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::{Settings, targets};
use crate::diagnostic::Diagnostic;
use crate::resource::names::{is_dns_label, is_dns_subdomain};
use crate::resource::{Cause, Id, Resource, ResourceSet};
use crate::source::{Location, Source};
use crate::yaml::path;

const FROM_FILE: &str = "precast/inject-ca-from-file";
const FROM_SECRET: &str = "cert-manager.io/inject-ca-from-secret";
const FROM_CERTIFICATE: &str = "cert-manager.io/inject-ca-from";
const FROM_API_SERVER: &str = "cert-manager.io/inject-apiserver-ca";
const OPENSHIFT: &str = "service.beta.openshift.io/inject-cabundle";
const OPENSHIFT_ALPHA: &str = "service.alpha.openshift.io/inject-cabundle";

/// One target's wish for a CA.
pub(super) struct Request {
    wanted: Wanted,
    pub cause: Cause,
}

enum Wanted {
    AnnotatedFile(PathBuf),
    ConfiguredFile(PathBuf),
    Secret(String),
    Certificate(String),
    ApiServer,
    ServiceCa,
}

/// The PEM text that answers a request.
pub(super) struct Found {
    pub name: String,
    pub text: String,
    file: Option<Arc<Source>>,
    secret: Option<Location>,
}

pub(super) enum Unresolved {
    /// The cluster may still have it.
    Absent(Diagnostic),
    Invalid(Diagnostic),
}

impl Found {
    pub fn locate(&self, offset: usize) -> Option<Location> {
        self.file.as_ref().map(|file| Location::new(file, offset..offset)).or_else(|| self.secret.clone())
    }
}

/// Each target that has somewhere to put a CA and asks for one.
pub(super) fn requests(settings: &Settings, set: &ResourceSet) -> Vec<(Id, Request)> {
    let targets = targets::all(set).into_iter().filter(|(_, target)| !targets::slots(target.value()).is_empty());
    let targets = targets.chain(set.of_kind("", "ConfigMap"));
    targets.filter_map(|(id, target)| Some((id, request_of(target, settings)?))).collect()
}

/// Only the first source that is selected counts, even if it yields nothing.
fn request_of(target: &Resource, settings: &Settings) -> Option<Request> {
    if !target.value()["metadata"]["deletionTimestamp"].is_null() {
        return None;
    }
    let annotated = |key: &str, wanted: &dyn Fn(&str) -> Option<Wanted>| {
        let wanted = wanted(target.annotation(key)?)?;
        Some(Request {
            wanted,
            cause: Cause::new(format!("annotation `{key}`"), target.locate(&path!["metadata", "annotations", key])),
        })
    };
    let openshift = |key| annotated(key, &|value| value.eq_ignore_ascii_case("true").then_some(Wanted::ServiceCa));
    let any_openshift = || {
        openshift(OPENSHIFT)
            .or_else(|| matches!(target.kind(), "APIService" | "ConfigMap").then(|| openshift(OPENSHIFT_ALPHA))?)
    };
    if target.kind() == "ConfigMap" {
        return any_openshift();
    }
    let folder = target.document().and_then(|document| document.source().folder()).unwrap_or(&settings.base);
    let configured = || {
        let rule = settings.rules.iter().rev().find(|rule| rule.scope.covers(target.identity(), target.value()))?;
        Some(Request { wanted: Wanted::ConfiguredFile(rule.file.clone()), cause: rule.cause.clone() })
    };
    annotated(FROM_FILE, &|file| Some(Wanted::AnnotatedFile(folder.join(file))))
        .or_else(configured)
        .or_else(|| annotated(FROM_SECRET, &|name| Some(Wanted::Secret(name.into()))))
        .or_else(|| annotated(FROM_CERTIFICATE, &|name| Some(Wanted::Certificate(name.into()))))
        .or_else(|| annotated(FROM_API_SERVER, &|value| (value == "true").then_some(Wanted::ApiServer)))
        .or_else(any_openshift)
}

/// For each request, the files that could answer it, best first. The edge reads them, so the stage need not.
pub(crate) fn files_wanted(settings: &Settings, set: &ResourceSet) -> Vec<Vec<PathBuf>> {
    requests(settings, set).iter().map(|(_, request)| request.files(settings)).collect()
}

/// The namespace and name of a reference. Valid names cannot leave the CA folder.
fn split(reference: &str) -> Option<(&str, &str)> {
    reference.split_once('/').filter(|(namespace, name)| is_dns_label(namespace) && is_dns_subdomain(name))
}

impl Request {
    /// Whether a controller in the cluster would answer it if precast did not.
    pub fn is_for_cluster(&self) -> bool {
        !matches!(self.wanted, Wanted::AnnotatedFile(_) | Wanted::ConfiguredFile(_))
    }

    pub fn is_file_annotation(&self) -> bool {
        matches!(self.wanted, Wanted::AnnotatedFile(_))
    }

    pub fn is_openshift(&self) -> bool {
        matches!(self.wanted, Wanted::ServiceCa)
    }

    fn files(&self, settings: &Settings) -> Vec<PathBuf> {
        let names = match &self.wanted {
            Wanted::AnnotatedFile(file) | Wanted::ConfiguredFile(file) => return vec![file.clone()],
            Wanted::Secret(name) | Wanted::Certificate(name) if split(name).is_some() => {
                vec![format!("{name}.crt"), format!("{name}.pem"), format!("{name}/ca.crt")]
            }
            Wanted::Secret(_) | Wanted::Certificate(_) => Vec::new(),
            Wanted::ApiServer => vec!["apiserver.crt".into()],
            Wanted::ServiceCa => vec!["service-ca.crt".into()],
        };
        settings.folder.iter().flat_map(|folder| names.iter().map(|name| folder.join(name))).collect()
    }

    /// The Certificate that it names, if that is in the input.
    pub fn certificate<'a>(&self, set: &'a ResourceSet) -> Option<&'a Resource> {
        let Wanted::Certificate(reference) = &self.wanted else { return None };
        split(reference).and_then(|(namespace, name)| set.find("cert-manager.io", "Certificate", namespace, name))
    }

    /// The Secret that it names, itself or through a Certificate, if that is in the input.
    pub fn secret<'a>(&self, set: &'a ResourceSet) -> Option<&'a Resource> {
        let (namespace, name) = match &self.wanted {
            Wanted::Secret(reference) => split(reference)?,
            _ => self.certificate(set).map(|found| (found.namespace(), found.value()["spec"]["secretName"].text()))?,
        };
        set.find("", "Secret", namespace, name)
    }

    /// The CA in the input, by cainjector's rules, or why there is none.
    fn read_secret(&self, set: &ResourceSet) -> Result<Found, String> {
        let secret = self.secret(set).ok_or("its Secret is not in the input")?;
        let (key, expected) = match self.certificate(set) {
            Some(certificate) => ("cert-manager.io/certificate-name", certificate.name()),
            None => ("cert-manager.io/allow-direct-injection", "true"),
        };
        if secret.annotation(key) != Some(expected) {
            return Err(format!("{} lacks the annotation `{key}: \"{expected}\"`", secret.identity()));
        }
        let (section, text) =
            secret_text(secret, "ca.crt").ok_or_else(|| format!("{} has no `ca.crt`", secret.identity()))?;
        let name = format!("`ca.crt` of {}", secret.identity());
        Ok(Found { name, text, file: None, secret: secret.locate(&path![section, "ca.crt"]) })
    }
}

/// A Secret's value and the section it is in. Broken base64 is given as it stands, and fails as PEM.
pub(super) fn secret_text(secret: &Resource, key: &str) -> Option<(&'static str, String)> {
    let decoded = |text: &str| match BASE64_STANDARD.decode(text.replace(['\n', '\r'], "")) {
        Ok(bytes) => String::from_utf8_lossy(&bytes).into_owned(),
        Err(_) => "not base64".into(),
    };
    let plain = secret.value()["stringData"][key].as_str().map(|text| ("stringData", text.to_owned()));
    plain
        .or_else(|| secret.value()["data"][key].as_str().map(|text| ("data", decoded(text))))
        .filter(|(_, text)| !text.is_empty())
}

pub(super) fn resolve(request: &Request, settings: &Settings, set: &ResourceSet) -> Result<Found, Unresolved> {
    let files = request.files(settings);
    match files.iter().find_map(|file| settings.files.get(file)) {
        Some(Ok(file)) => {
            return Ok(Found {
                name: file.name().into(),
                text: file.text().into(),
                file: Some(file.clone()),
                secret: None,
            });
        }
        Some(Err(refused)) => return Err(Unresolved::Invalid(refused.clone())),
        None => {}
    }
    let first = files.first().map(|file| file.to_string_lossy()).unwrap_or_default();
    let first = first.trim_start_matches("./");
    let missing = |message: String| Diagnostic::error("ca-missing", message);
    let relax = format!("save the CA as {first}, or set `ca.missing: keep` to leave it to the cluster");
    Err(Unresolved::Absent(match &request.wanted {
        Wanted::Secret(name) | Wanted::Certificate(name) if split(name).is_none() => {
            missing(format!("`{name}` is not of the form NAMESPACE/NAME"))
                .help("name the namespace too; there is no default")
        }
        Wanted::Secret(name) | Wanted::Certificate(name) => match request.read_secret(set) {
            Ok(found) => return Ok(found),
            Err(why) => missing(format!("there is no CA file for {name}, and {why}")).help(relax),
        },
        Wanted::ApiServer | Wanted::ServiceCa => missing(format!("{first} does not exist")).help(relax),
        _ => missing(format!("{first} does not exist"))
            .help("correct the path, which counts from the file that names it"),
    }))
}
