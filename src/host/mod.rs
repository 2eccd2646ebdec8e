//! The protocols of kustomize, Argo CD and the API server's admission webhooks.

pub(crate) mod admission;
pub(crate) mod argocd;
pub(crate) mod krm;
