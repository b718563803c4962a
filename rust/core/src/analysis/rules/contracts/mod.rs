//! Checks import-linter's contracts, with the same verdicts. A baseline applies as it does to a rule.

mod chains;
mod direct;
mod graph;
mod siblings;

use super::baseline::{Charge, Ledger};
use super::{Link, Subject, chain_problem, links};
use crate::draft::Draft;
use crate::findings::{self, Code, Finding, Problem, Suggester, quote, quote_all};
use crate::imported::contract::{Contract, Contracts, Terms, Written};
use crate::structure::nodes::{NodeId, Nodes};

/// Fails if the contract names something that is not there.
type Step<T = ()> = Result<T, Box<Problem>>;

#[derive(Default)]
pub struct Outcome {
    pub violations: Vec<Finding>,
    /// What is wrong with the contracts themselves. Its places are in the subject's sources.
    pub upkeep: Vec<Problem>,
}

pub fn check(subject: Subject, ledger: &mut Ledger) -> Outcome {
    let Some(imported) = subject.draft.imported.as_deref() else { return Outcome::default() };
    let (Some(contracts), Some(modules)) = (&imported.origin.contracts, &imported.modules) else {
        return Outcome::default();
    };
    let mut outcome = Outcome { violations: Vec::new(), upkeep: contracts.problems.clone() };
    if contracts.list.is_empty() {
        return outcome;
    }
    let draft = &graph::build(&modules.codebase, contracts, &subject.draft.sources);
    if let Some(root) = contracts.root_packages.iter().find(|root| draft.nodes.find(&root.text).is_none()) {
        let names = quote_all(contracts.list.iter().map(|contract| &contract.name.text));
        let message = format!("there is no package {} here, so these are not checked: {names}", quote(&root.text));
        let help = "if it lies elsewhere, move the contracts to a folder that holds every root package";
        outcome.upkeep.push(Problem::new(Code::UncheckedContract, message).at(root.place).help(help));
        return outcome;
    }
    for contract in &contracts.list {
        let mut check = Check {
            subject: Subject { name: subject.name, draft },
            contracts,
            contract,
            is_exempt: exempt_edges(&draft.nodes, contract, &mut outcome.upkeep),
            ledger,
            problems: Vec::new(),
        };
        let result = check.run();
        outcome.upkeep.extend(result.err().map(|problem| *problem));
        // A line that breaks two contracts is two findings, so each contract's are settled apart.
        let problems = check.problems.into_iter().map(|problem| problem.see(contract.name.place, "the contract"));
        outcome.violations.extend(findings::settle(problems.collect(), &draft.sources));
    }
    outcome
}

/// By edge, whether the contract ignores it.
fn exempt_edges(nodes: &Nodes, contract: &Contract, upkeep: &mut Vec<Problem>) -> Vec<bool> {
    let mut is_exempt = vec![false; nodes.needs.items.len()];
    for exemption in &contract.exemptions {
        let mut is_matched = false;
        for importer in graph::matching(nodes, &exemption.importer) {
            for link in links(nodes, importer) {
                if graph::matches(&exemption.imported, nodes.ids.get(link.dependency)) {
                    is_exempt[link.edge] = true;
                    is_matched = true;
                }
            }
        }
        if let Some(severity) = exemption.if_unmatched.filter(|_| !is_matched) {
            let written = format!("{} -> {}", exemption.importer, exemption.imported);
            let problem = Problem::new(Code::UnmatchedRule, format!("{} matches no import", quote(&written)));
            upkeep.push(Problem { severity, ..problem }.at(exemption.place).help("remove this line"));
        }
    }
    is_exempt
}

/// One contract while it is checked.
struct Check<'c, 'l> {
    subject: Subject<'c>,
    contracts: &'c Contracts,
    contract: &'c Contract,
    is_exempt: Vec<bool>,
    ledger: &'c mut Ledger<'l>,
    problems: Vec<Problem>,
}

impl<'c> Check<'c, '_> {
    fn run(&mut self) -> Step {
        match &self.contract.terms {
            Terms::Forbidden { sources, forbidden, allows_indirect, as_packages } => {
                self.forbidden(sources, forbidden, *allows_indirect, *as_packages)
            }
            Terms::Layers { layers, containers, exhaustive } => self.layers(layers, containers, exhaustive.as_deref()),
            Terms::Independence { modules } => self.independence(modules),
            Terms::Protected { protected, allowed, as_packages } => self.protected(protected, allowed, *as_packages),
            Terms::PrivateModules { packages } => self.private_modules(packages),
            Terms::AcyclicSiblings { ancestors, skipped, depth } => self.acyclic_siblings(ancestors, skipped, *depth),
        }
    }

    fn draft(&self) -> &'c Draft {
        self.subject.draft
    }

    fn nodes(&self) -> &'c Nodes {
        &self.subject.draft.nodes
    }

    fn charge(&self) -> Charge<'c> {
        Charge::Contract(&self.contract.name.text)
    }

    /// The nodes that the names stand for, sorted. Only a name with a wildcard may match nothing.
    fn find_all(&self, names: &[Written]) -> Step<Vec<NodeId>> {
        let mut all = Vec::new();
        for name in names {
            let found = graph::matching(self.nodes(), &name.text);
            if found.is_empty() && !name.text.contains('*') {
                return Err(self.missing(name));
            }
            all.extend(found);
        }
        all.sort_unstable();
        all.dedup();
        Ok(all)
    }

    /// Like [`Check::find_all`], where every name must match.
    fn find_each(&self, names: &[Written]) -> Step<Vec<NodeId>> {
        match names.iter().find(|name| graph::matching(self.nodes(), &name.text).is_empty()) {
            Some(name) => Err(self.missing(name)),
            None => self.find_all(names),
        }
    }

    fn missing(&self, name: &Written) -> Box<Problem> {
        let help = match Suggester::new(&self.nodes().ids).closest(&name.text) {
            Some(close) => format!("did you mean {}?", quote(close)),
            None => "name a module in one of the root packages".into(),
        };
        self.refusal(Code::UnmatchedRule, name, "matches no module", &help)
    }

    fn refusal(&self, code: Code, name: &Written, fault: &str, help: &str) -> Box<Problem> {
        let contract = quote(&self.contract.name.text);
        let message = format!("{} {fault}, so the contract {contract} can't be checked", quote(&name.text));
        Box::new(Problem::new(code, message).at(name.place).help(help))
    }

    /// What ends the message of a violation.
    fn ending(&self) -> String {
        format!(", against the contract {}", quote(&self.contract.name.text))
    }

    fn help(&self, own: &str) -> String {
        self.contract.guidance.clone().unwrap_or_else(|| own.into())
    }

    /// Reports the imports that neither the contract nor the baseline excuses.
    fn report_imports(&mut self, imports: Vec<Link>, help: &str) {
        let draft = self.draft();
        let ending = self.ending();
        let help = self.help(help);
        let mut excuses = self.ledger.excuses(self.subject, self.charge());
        for link in imports {
            if !self.is_exempt[link.edge] && !excuses.cover(link) {
                let chain = [link.dependent, link.dependency];
                self.problems.push(chain_problem(draft, Code::ForbiddenEdge, &chain, link, &ending).help(&help));
            }
        }
    }
}
