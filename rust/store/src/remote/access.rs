//! The test of a remote that `edgewise cache` makes.

use std::sync::Arc;

use super::connection::{Absence, Connection};
use super::entry::read_listing;
use super::object::{Name, SigningKey};
use super::{Settings, masked};

/// Each problem is the reason why something can't be done.
#[derive(Debug, Default)]
pub struct Access {
    pub read_problem: Option<String>,
    pub write_problem: Option<String>,
    /// Of how many nodes it lists a latest result.
    pub nodes: usize,
}

/// Reads from a remote, and writes to it if the settings allow that.
pub fn test(settings: Settings) -> Access {
    let key = settings.signing_key.as_deref().map(SigningKey::new);
    let connection = Arc::new(Connection::new(settings.transport, key));
    let shared = connection.clone();
    let requests = std::thread::spawn(move || {
        let written = settings.writes.then(|| shared.put(Name::Probe, Vec::new())).flatten();
        let latest = shared.get(Name::Latest);
        if latest == Err(Absence::Refused) {
            // If this can be read, the listing was only missing.
            let _ = shared.get(Name::Probe);
        }
        (written, latest)
    });
    while !requests.is_finished() && !connection.is_closed() {
        connection.wait(|| false);
    }
    let read_problem = connection.problem().map(|problem| masked(&problem, &settings.credentials));
    if connection.is_closed() {
        return Access { write_problem: read_problem.clone(), read_problem, nodes: 0 };
    }
    let (written, latest) = requests.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    Access {
        read_problem,
        write_problem: written.and_then(Result::err).map(|error| masked(&error.to_string(), &settings.credentials)),
        nodes: latest.map_or(0, |listing| read_listing(&listing).len()),
    }
}
