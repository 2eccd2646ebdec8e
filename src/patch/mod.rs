//! JSON, merge and strategic merge patches, and server-side apply's view of an object.

mod apply;
mod json;
mod schema;
mod strategic;

pub(crate) use apply::{apply_configuration, atomic_parts, minimal_apply};
pub(crate) use json::{JsonPatch, json_patch_between, segments};
pub(crate) use strategic::{kustomize_merge, merge, strategic_merge};
