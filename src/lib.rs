//! Renders Kubernetes manifests as a cluster's controllers and admission chain would leave them, with no cluster.
//!
//! [`render`] takes paths and [`render_sources`] takes texts. Both run the pipeline of the `precast` command,
//! and take its flags as [`Options`].
//!
//! ```
//! use precast::{Options, Source};
//!
//! let manifest = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: shop  # stays\n";
//! let options = Options::from_flags(["--label", "debug=on"])?;
//! let rendered = precast::render_sources([Source::new("shop.yaml", manifest)], &options);
//! assert_eq!(rendered.unwrap().yaml(), format!("{manifest}  labels:\n    debug: \"on\"\n"));
//! # Ok::<(), precast::Diagnostic>(())
//! ```

mod api;
mod cli;
mod config;
mod diagnostic;
mod expr;
#[cfg(feature = "fuzzing")]
#[doc(hidden)]
pub mod fuzzing;
mod host;
mod input;
mod output;
mod patch;
mod pipeline;
mod policy;
mod record;
mod report;
mod resource;
mod session;
mod source;
mod stage;
mod suite;
mod wildcard;
pub mod yaml;

pub use api::{Rendered, render, render_sources};
pub use cli::main;
pub use config::Options;
pub use diagnostic::{Diagnostic, Severity};
pub use resource::{Cause, Identity, Resource};
pub use source::{Location, Source};
