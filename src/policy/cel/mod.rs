//! The policies written in CEL: Kubernetes' admission policies, and the kinds of `policies.kyverno.io`.

mod admission;
mod autogen;
mod embedded;
mod exceptions;
mod expression;
mod generation;
mod host;
mod kyverno;
mod matching;
mod mutation;
mod params;
mod reader;
mod targets;
mod validation;

pub(crate) use embedded::Embedded;

use super::{Definition, Library, Policy};
use crate::diagnostic::{Diagnostic, any_error};
use reader::Reader;

pub(crate) fn compile(
    definition: &Definition<'_>,
    library: &Library<'_>,
    diagnostics: &mut Vec<Diagnostic>,
) -> Option<Box<dyn Policy>> {
    let earlier = diagnostics.len();
    let reader = &mut Reader::new(Some(definition), diagnostics);
    let policy: Box<dyn Policy> = if definition.about.kind.ends_with("AdmissionPolicy") {
        Box::new(admission::AdmissionPolicy::compile(definition, library, reader))
    } else {
        Box::new(kyverno::KyvernoPolicy::compile(definition, library, reader)?)
    };
    (!any_error(&diagnostics[earlier..])).then_some(policy)
}
