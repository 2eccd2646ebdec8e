//! The edge where results leave: a stream, a folder, or the sources themselves.

pub(crate) mod file;
