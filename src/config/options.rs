//! The flags that every command shares.

use std::ffi::OsString;
use std::path::PathBuf;

use jiff::Timestamp;

use crate::diagnostic::Diagnostic;
use crate::resource::KubeVersion;
use crate::resource::names::{check_label_key, check_label_value, is_dns_label};

/// The settings that flags give. They add to the config's lists and override its single values.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(about = None, long_about = None, next_help_heading = "Settings")]
pub struct Options {
    /// The config to use [default: precast.yaml in the first PATH]
    #[arg(long, value_name = "FILE")]
    pub(crate) config: Option<PathBuf>,

    /// Set a label on every object; repeatable
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = label, value_delimiter = ',')]
    pub(crate) labels: Vec<(String, String)>,

    /// The folder of CA certificates, as NAMESPACE/NAME.crt
    #[arg(long, value_name = "DIR")]
    pub(crate) ca_dir: Option<PathBuf>,

    /// Who would send the objects, such as system:serviceaccount:NAMESPACE:NAME
    #[arg(long = "as", value_name = "USER")]
    pub(crate) requester: Option<String>,

    /// The Rancher cluster to render for
    #[arg(long, value_name = "NAME")]
    pub(crate) cluster: Option<String>,

    /// The target's Kubernetes version, such as 1.34
    #[arg(long, value_name = "V")]
    pub(crate) kube_version: Option<KubeVersion>,

    /// The namespace to assume where an object names none; never written
    #[arg(long, short, value_name = "NS", value_parser = namespace)]
    pub(crate) namespace: Option<String>,

    /// Leave out the files and folders that match; repeatable
    #[arg(long, value_name = "GLOB")]
    pub(crate) exclude: Vec<String>,

    /// The time, as RFC 3339, a date or Unix seconds [default: SOURCE_DATE_EPOCH, else the clock]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub(crate) now: Option<Timestamp>,

    /// Succeed when there is no object
    #[arg(long)]
    pub(crate) allow_empty: bool,

    /// Pass an option to kustomize, such as --enable-helm; repeatable
    #[arg(long = "kustomize-arg", value_name = "ARG", allow_hyphen_values = true)]
    pub(crate) kustomize_args: Vec<OsString>,

    /// Pass an option to `helm template`, such as --no-hooks; repeatable
    #[arg(long = "helm-arg", value_name = "ARG", allow_hyphen_values = true)]
    pub(crate) helm_args: Vec<OsString>,

    #[command(flatten)]
    pub(crate) policies: super::policies::Flags,
}

impl Options {
    /// Reads flags as the command line takes them.
    ///
    /// # Errors
    /// What is wrong with them.
    pub fn from_flags(flags: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self, Diagnostic> {
        let mut options = Self::default();
        options.add_flags(flags).map(|()| options)
    }

    /// Sets what `flags` give, and keeps the rest.
    pub(crate) fn add_flags(&mut self, flags: impl IntoIterator<Item = impl Into<OsString>>) -> Result<(), Diagnostic> {
        use clap::{Args, FromArgMatches};
        let command = Self::augment_args(clap::Command::new("precast").no_binary_name(true).disable_help_flag(true));
        let matches = command.try_get_matches_from(flags.into_iter().map(Into::into));
        matches.and_then(|matches| self.update_from_arg_matches(&matches)).map_err(|error| {
            let text = error.to_string();
            let first_line = text.lines().next().unwrap_or_default().trim_start_matches("error: ");
            Diagnostic::error("usage", first_line).help("see `precast render --help`")
        })
    }
}

fn label(text: &str) -> Result<(String, String), String> {
    let (key, value) = text.trim().split_once('=').ok_or("write a label as KEY=VALUE")?;
    check_label_key(key).and_then(|()| check_label_value(value))?;
    Ok((key.into(), value.into()))
}

fn namespace(text: &str) -> Result<String, &'static str> {
    is_dns_label(text).then(|| text.into()).ok_or("a namespace name takes lower-case letters, digits and `-`")
}

pub(crate) fn time(text: &str) -> Result<Timestamp, &'static str> {
    let seconds = || Timestamp::from_second(text.parse().ok()?).ok();
    let midnight = || format!("{text}T00:00:00Z").parse().ok();
    text.parse()
        .ok()
        .or_else(seconds)
        .or_else(midnight)
        .ok_or("write a time as 2030-01-31T12:00:00Z, 2030-01-31 or Unix seconds")
}
