//! `precast diff`.

use super::Inputs;
use super::console::{Console, Ended, keep};
use crate::config::Host;
use crate::report::diff;
use crate::session::Session;

pub(super) fn run(inputs: &Inputs, console: &Console) -> Ended {
    let mut session = Session::open(&inputs.paths, &inputs.options, &Host::default());
    let set = session.read();
    let outcome = keep(session.render(set));
    console.admit(outcome)?;
    console.print_all(&console.unwrap(diff::of_changes(&outcome.set, console.colours_stdout()))?)
}
