//! What all kinds of policy share: `check`, its reports and its record, and `test`.

mod admission;
#[path = "../common/mod.rs"]
mod common;
mod library;
mod limits;
mod record;
mod report;
mod secrets;
mod suite;
mod support;
