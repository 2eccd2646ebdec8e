//! The steps of the pipeline. None imports a sibling.

pub(crate) mod audit;
pub(crate) mod ca;
pub(crate) mod pod_security;
pub(crate) mod policies;
pub(crate) mod rules;

use crate::resource::KubeVersion;
use crate::yaml::Value;

/// What every stage may know about the run.
#[derive(Clone, Debug, Default)]
pub(crate) struct Context {
    /// The Rancher cluster that was named.
    pub cluster: Option<String>,
    /// From the flag, the config or the host. The pod security stage falls back on the Cluster object.
    pub kube_version: Option<KubeVersion>,
    /// Who sends the objects: an `authentication.k8s.io` UserInfo (`username`, `uid`, `groups`). Null if unknown.
    pub requester: Value,
    pub now: jiff::Timestamp,
    /// Whether the sources are about to be overwritten with the result.
    pub in_place: bool,
    /// The `request` of an AdmissionReview, and the object in it. All others are then only context.
    pub admission: Option<(Value, crate::resource::Id)>,
}
