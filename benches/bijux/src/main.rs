//! Prints the seconds that each stage takes, and how many nodes were ordered and planned, as JSON.

use std::hint::black_box;
use std::time::Instant;

use bijux_dag_core::{PlanOptions, lower_graph_to_execution_plan, parse_graph_strict};

fn timed<T>(stage: &str, work: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = black_box(work());
    print!("\"{stage}\": {}, ", start.elapsed().as_secs_f64());
    result
}

fn main() {
    let text = std::fs::read_to_string(std::env::args().nth(1).expect("a graph file")).unwrap();
    print!("{{");
    let graph = timed("parse", || parse_graph_strict(&text).unwrap());
    timed("validate", || graph.validate_strict().unwrap());
    timed("canonical form", || graph.to_canonical_json().unwrap());
    timed("fingerprint", || graph.graph_fingerprint().unwrap());
    let order = timed("order", || graph.topo_order().unwrap());
    let plan = timed("plan", || lower_graph_to_execution_plan(&graph, PlanOptions::default()).unwrap());
    println!("\"counts\": [{}, {}]}}", order.len(), plan.nodes.len());
}
