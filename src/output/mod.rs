//! The edge where results leave: a stream, a folder, or the sources themselves.

pub(crate) mod changes;
pub(crate) mod file;
pub(crate) mod folder;
pub(crate) mod in_place;
pub(crate) mod layout;
pub(crate) mod order;
pub(crate) mod stream;
mod update;
pub(crate) mod values;

pub(crate) use update::Update;
