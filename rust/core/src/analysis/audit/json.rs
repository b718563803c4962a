//! An audit as the JSON that the command prints.

use super::groups::{Bond, Group};
use super::pricing::{Price, Saving};
use super::{Audit, Audited, Proof, Sighting};
use crate::findings::quote;
use crate::plumbing::jcs::{self, Sink};
use crate::plumbing::units;
use crate::structure::nodes::NodeId;

/// Writes the members of one object.
struct Object<'a> {
    out: &'a mut Vec<u8>,
    opening: &'static [u8],
}

impl Object<'_> {
    fn write(out: &mut Vec<u8>, fill: impl FnOnce(&mut Object)) {
        fill(&mut Object { out, opening: b"{\"" });
        out.put(b"}");
    }

    fn key(&mut self, key: &str) -> &mut Vec<u8> {
        self.out.put(std::mem::replace(&mut self.opening, b",\""));
        self.out.put(key.as_bytes());
        self.out.put(b"\":");
        self.out
    }

    fn maybe<T>(&mut self, key: &str, value: Option<T>, write: impl FnOnce(T, &mut Vec<u8>)) {
        match value {
            Some(value) => write(value, self.key(key)),
            None => self.key(key).put(b"null"),
        }
    }

    fn text<'t>(&mut self, key: &str, text: impl Into<Option<&'t str>>) {
        self.maybe(key, text.into(), jcs::string);
    }

    fn number(&mut self, key: &str, number: impl Into<Option<f64>>) {
        self.maybe(key, number.into(), jcs::number);
    }

    fn flag(&mut self, key: &str, flag: impl Into<Option<bool>>) {
        self.maybe(key, flag.into(), |flag, out| out.put(if flag { b"true" } else { b"false" }));
    }
}

impl Audit {
    /// A length goes under one of two keys, so that steps are never taken for seconds.
    fn length(&self, object: &mut Object, keys: [&str; 2], microseconds: Option<f64>) {
        let length = microseconds.map(|length| length / 1e6);
        object.number(keys[0], length.filter(|_| !self.counts_steps));
        object.number(keys[1], length.filter(|_| self.counts_steps));
    }

    fn price(&self, object: &mut Object, gate: NodeId, price: Option<Price>, saving: Option<Saving>) {
        self.length(object, ["delay", "steps"], price.map(|price| price.delay as f64));
        object.flag("conditional", price.is_some_and(|price| price.is_conditional));
        object.maybe("gate", price.zip(saving), |(price, saving), out| {
            let balance = self.balance(gate, price, saving);
            Object::write(out, |object| {
                self.length(object, ["saved", "saved_steps"], Some(saving.work as f64));
                object.number("saved_cost", units::quantity(saving.cost));
                object.number("break_even", balance.break_even);
                object.number("failure_rate", balance.failure_rate);
                object.flag("pays", balance.pays);
            });
        });
    }

    fn ends(&self, object: &mut Object, from: NodeId, to: NodeId) {
        object.text("from", self.nodes().id(from));
        object.text("to", self.nodes().id(to));
    }

    fn edge(&self, object: &mut Object, edge: &Audited) {
        self.ends(object, edge.from, edge.to);
        object.text("intent", self.nodes().terms(edge.edge).intent.name());
        jcs::sequence(b"[]", edge.evidence.iter(), object.key("evidence"), |evidence, out| {
            Object::write(out, |object| {
                object.text("kind", evidence.kind);
                object.text("detail", &*evidence.detail);
            });
        });
        jcs::sequence(b"[]", self.gaps(edge), object.key("gaps"), |(node, gap), out| {
            jcs::string(&format!("{} has {gap}", quote(self.nodes().id(node))), out);
        });
        self.price(object, edge.from, edge.price, edge.saving);
        object.text("observed", edge.sighting.name());
        object.number("freed", edge.freed.map(|count| count as f64));
        object.flag("implied", edge.is_implied);
        object.text("protected", self.roles.of(edge.to).protection.map(|protection| protection.name()));
        object.flag("relaxable", edge.stance.is_relaxable());
        object.text("basis", edge.stance.name());
        let (intent, reason) = self.advice(edge);
        object.text("suggested", intent.name());
        object.text("reason", &*reason);
        object.text("proof", edge.proof.as_ref().map(Proof::name));
        object.text("proof_detail", edge.proof.as_ref().and_then(Proof::detail));
        object.text("file", edge.line.as_ref().map(|line| &*line.0));
        object.number("line", edge.line.as_ref().map(|line| line.1.into()));
    }

    fn group(&self, object: &mut Object, group: &Group) {
        let (kind, node) = match group.bond {
            Bond::FanOut(node) => ("fan_out", Some(node)),
            Bond::FanIn(node) => ("fan_in", Some(node)),
            Bond::All => ("all", None),
        };
        object.text("kind", kind);
        object.text("node", node.map(|node| self.nodes().id(node)));
        jcs::sequence(b"[]", group.ends.iter(), object.key("edges"), |&(from, to), out| {
            Object::write(out, |object| self.ends(object, from, to));
        });
        self.price(object, node.unwrap_or(0), Some(group.price), group.saving);
        let weighing = node.zip(group.saving).map(|(gate, saving)| self.weighing(gate, group.price, saving));
        object.text("reason", weighing.as_deref());
    }

    /// A list of some of its edges.
    pub fn edges_json(&self, edges: &[&Audited]) -> Vec<u8> {
        let mut out = Vec::with_capacity(400 * edges.len());
        jcs::sequence(b"[]", edges.iter(), &mut out, |edge, out| Object::write(out, |object| self.edge(object, edge)));
        out
    }

    pub fn groups_json(&self) -> Vec<u8> {
        let mut out = Vec::new();
        jcs::sequence(b"[]", self.groups.iter(), &mut out, |group, out| {
            Object::write(out, |object| self.group(object, group));
        });
        out
    }

    /// All but the edges and groups.
    pub fn summary_json(&self) -> Vec<u8> {
        let is_opaque = |edge: &Audited| self.gaps(edge).next().is_some();
        let count =
            |is_counted: &dyn Fn(&Audited) -> bool| self.edges.iter().filter(|edge| is_counted(edge)).count() as f64;
        let mut out = Vec::new();
        Object::write(&mut out, |object| {
            object.text("unit", if self.counts_steps { "steps" } else { "seconds" });
            self.length(object, ["makespan", "steps"], Some(self.makespan as f64));
            object.text("profile", &*self.plan.profile.name);
            object.number("workers", Some(self.plan.workers).filter(|&workers| workers != u32::MAX).map(f64::from));
            jcs::sequence(b"[]", self.looked_for.iter().map(String::as_str), object.key("looked_for"), jcs::string);
            let untimed = self.untimed.iter().map(|&node| self.nodes().id(node));
            jcs::sequence(b"[]", untimed, object.key("untimed"), jcs::string);
            object.number("without_evidence", count(&|edge| edge.evidence.is_empty() && !is_opaque(edge)));
            object.number("uncrossed", count(&|edge| edge.sighting == Sighting::Uncrossed));
            jcs::sequence(b"[]", self.hidden.iter(), object.key("hidden_edges"), |handover, out| {
                Object::write(out, |object| {
                    self.ends(object, handover.from, handover.to);
                    jcs::sequence(b"[]", handover.files.iter().map(|file| &*file.1), object.key("files"), jcs::string);
                    object.number("count", handover.count as f64);
                });
            });
            object.number("opaque", count(&is_opaque));
            object.number("relaxable", count(&|edge| edge.stance.is_relaxable()));
            object.number("unpriced", count(&|edge| edge.price.is_none()));
            object.number("unpriced_groups", self.unpriced_groups as f64);
        });
        out
    }
}
