//! Kubernetes objects: a typed identity around an untyped body, and every change with its cause.

mod cause;
pub(crate) mod defaults;
mod identity;
pub(crate) mod kinds;
mod load;
mod matcher;
pub(crate) mod names;
mod object;
pub(crate) mod pod;
pub(crate) mod quantity;
pub(crate) mod rbac;
mod selector;
mod set;
mod version;

pub use cause::Cause;
pub use identity::Identity;
pub(crate) use identity::split_api_version;
pub(crate) use matcher::{Matcher, Scope};
pub(crate) use object::Origin;
pub use object::Resource;
pub(crate) use selector::Selector;
pub(crate) use set::{Id, ResourceSet};
pub(crate) use version::KubeVersion;

/// The `apiVersion` of precast's own config, which is never a manifest.
pub(crate) const CONFIG_API_VERSION: &str = "precast/v1";

/// The file in which `--in-place` and the mirror layout keep derived objects.
pub(crate) const GENERATED_FILE: &str = "zz_generated.precast.yaml";
