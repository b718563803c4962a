//! Threads that wait for the network. They live only while there is work.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};

use crate::locked;

type Job = Box<dyn FnOnce() + Send>;

pub struct Pool {
    most_threads: usize,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Job>,
    threads: usize,
}

fn work(state: &Mutex<State>) {
    loop {
        let mut state = locked(state);
        let Some(job) = state.jobs.pop_front() else {
            state.threads -= 1;
            return;
        };
        drop(state);
        job();
    }
}

impl Pool {
    pub fn new(most_threads: usize) -> Self {
        Self { most_threads, state: Arc::default() }
    }

    /// Jobs start in the order in which they were added.
    pub fn add(&self, job: impl FnOnce() + Send + 'static) {
        let mut state = locked(&self.state);
        state.jobs.push_back(Box::new(job));
        if state.threads == self.most_threads {
            return;
        }
        state.threads += 1;
        drop(state);
        let shared = self.state.clone();
        if std::thread::Builder::new().spawn(move || work(&shared)).is_err() {
            // The system has no thread to spare.
            work(&self.state);
        }
    }
}
