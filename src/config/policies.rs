//! Not written yet.

#[derive(Clone, Debug, Default, clap::Args)]
pub(crate) struct Flags {}

pub(crate) fn resolve(
    _: &Flags,
    _: &super::Loaded,
    _: &crate::input::Repository,
    _: &mut Vec<crate::Diagnostic>,
) -> (crate::stage::policies::Settings, Vec<std::path::PathBuf>) {
    Default::default()
}
