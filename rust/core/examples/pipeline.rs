//! Checks a graph, plans it for two workers, and drives the scheduler on a clock of its own.
//!
//! `cargo run -p edgewise-core --example pipeline`

use std::collections::BTreeSet;
use std::error::Error;
use std::sync::Arc;

use edgewise_core::findings::{Finding, render};
use edgewise_core::plan::Request;
use edgewise_core::scheduler::{self, Action, Outcome};
use edgewise_core::settings::Profile;
use edgewise_core::{Draft, Plan, Scheduler, hash, resolve, units};

const GRAPH: &str = "
nodes:
  lint: {estimate: 1s}
  build: {estimate: 5s}
  e2e: {needs: [build, {node: lint, intent: cost_gate}], estimate: 1m}
";

fn as_text(findings: &[Finding]) -> String {
    findings.iter().map(|finding| render(finding, false)).collect::<Vec<_>>().join("\n")
}

fn main() -> Result<(), Box<dyn Error>> {
    let draft = Draft::read("edgewise.yaml", GRAPH.into(), None, &resolve::Options::default());
    let graph = draft.validate().map_err(as_text)?;
    println!("graph {}", hash::hex_text(&graph.fingerprint()));

    let profile = Profile { workers: Some(2), ..Profile::default() };
    let plan = Arc::new(Plan::new(&graph, profile, &Request::default()).map_err(|findings| as_text(&findings))?);
    let mut scheduler = Scheduler::new(plan.clone(), scheduler::Options::default());
    let mut now = 0;
    let mut actions = Vec::new();
    let mut running = BTreeSet::new();
    while !scheduler.is_done() {
        scheduler.poll(now, &mut actions)?;
        for action in actions.drain(..) {
            if let Action::Start { node, worker, .. } = action {
                println!("{:>2} s: {} starts on worker {worker}", units::seconds(now), graph.nodes().id(node));
                running.insert((now + plan.estimate(node), node));
            }
        }
        // A real executor would wait here for an attempt to end, or for `scheduler.next_wake()`.
        let (end, node) = running.pop_first().ok_or("nothing is running")?;
        now = end;
        scheduler.finish(node, Outcome::Succeeded(None), now)?;
    }
    println!("{} after {} s", scheduler.verdict().name(), units::seconds(scheduler.makespan()));
    Ok(())
}

#[test]
fn it_runs() -> Result<(), Box<dyn Error>> {
    main()
}
