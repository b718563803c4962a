//! The lookups that follow each other while no attempt is reported.

use edgewise_core::NodeId;
use edgewise_core::scheduler::Event;

use super::{Answer, Session};
use crate::key::Scan;

pub struct Round<'s> {
    session: &'s Session,
    scan: Scan<'s>,
    epoch: u32,
}

impl<'s> Round<'s> {
    pub fn new(session: &'s Session) -> Self {
        Self { session, scan: Scan::new(&session.host), epoch: session.epoch() }
    }

    /// Takes in the events since the last call, and answers the lookups that they led to.
    pub fn answer(&mut self, events: &[Event], lookups: &[NodeId]) -> Vec<Answer> {
        self.renew();
        self.session.observe(&self.scan, events);
        self.renew();
        self.scan.age();
        self.session.look_up(&self.scan, lookups, false)
    }

    fn renew(&mut self) {
        if self.epoch != self.session.epoch() {
            *self = Self::new(self.session);
        }
    }
}
