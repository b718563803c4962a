//! Reads import-linter's settings, from the file that it would take.

mod options;
mod terms;

use edgewise_core::findings::{Code, Problem};
use edgewise_core::imported::Outline;
use edgewise_core::imported::contract::Contracts;
use edgewise_core::source::{Format, Place};

use super::ini::{self, Section};
use crate::files::{at, items, shifted};
use crate::{File, Root, Step, folders};
use options::Options;

/// In the order in which import-linter looks, each with a text that it must have.
const FILES: [(&str, &str); 4] = [
    ("setup.cfg", "[importlinter]"),
    (".importlinter", "[importlinter]"),
    ("pyproject.toml", "tool.importlinter"),
    ("importlinter.toml", "root_package"),
];

/// The general options, and each contract's.
struct Sections {
    general: Section,
    contracts: Vec<Section>,
}

/// The file of a folder that holds import-linter's settings.
pub(crate) fn find(root: &Root, folder: &str) -> Option<File> {
    let is_setting = |line: &str, sign: &str| line.contains(sign) && !line.trim_start().starts_with(['#', ';']);
    FILES.into_iter().find_map(|(name, sign)| {
        root.load(&folders::child(folder, name)).filter(|file| file.text.lines().any(|line| is_setting(line, sign)))
    })
}

pub(super) fn read(root: &Root, outline: &mut Outline) -> Option<Contracts> {
    let file = find(root, "")?;
    let base = file.add_to(outline);
    let mut contracts = Contracts::default();
    let sections = if file.name.ends_with(".toml") { toml_sections(&file, base) } else { ini_sections(&file, base) };
    let outcome = sections.and_then(|sections| sections.map_or(Ok(()), |sections| fill(&mut contracts, &sections)));
    contracts.problems.extend(outcome.err().map(|problem| *problem));
    Some(contracts)
}

fn ini_sections(file: &File, base: Place) -> Step<Option<Sections>> {
    let mut sections = ini::parse(file.sound().map_err(|problem| shifted(*problem, base))?, base)?;
    let general = sections.extract_if(.., |section| section.name.text == "importlinter").next();
    sections.retain(|section| section.name.text.starts_with("importlinter:"));
    Ok(general.map(|general| Sections { general, contracts: sections }))
}

fn toml_sections(file: &File, base: Place) -> Step<Option<Sections>> {
    let tree = file.parse(Format::Toml).map_err(|problem| shifted(*problem, base))?;
    let flat = file.name.ends_with("importlinter.toml").then(|| tree.root());
    Ok(at(tree.root(), &["tool", "importlinter"]).or(flat).map(|table| Sections {
        general: Section::from_table(table, base),
        contracts: items(table, "contracts").map(|contract| Section::from_table(contract, base)).collect(),
    }))
}

fn fill(contracts: &mut Contracts, sections: &Sections) -> Step {
    let mut general = Options::new(&sections.general);
    let key = if sections.general.get("root_packages").is_some() { "root_packages" } else { "root_package" };
    contracts.root_packages = general.required(key)?;
    contracts.includes_external_packages = general.flag("include_external_packages", false)?;
    contracts.excludes_type_checking = general.flag("exclude_type_checking_imports", false)?;
    if sections.contracts.is_empty() {
        let problem = Problem::new(Code::UncheckedContract, "these settings of import-linter hold no contract");
        let help = "add one under `[importlinter:contract:NAME]`, or in TOML under `[[tool.importlinter.contracts]]`";
        return Err(Box::new(problem.at(sections.general.name.place).help(help)));
    }
    // The user's own type may take the name of a built-in one.
    let custom = general.list("contract_types");
    let custom: Vec<&str> = custom.iter().filter_map(|entry| Some(entry.text.split_once(':')?.0.trim())).collect();
    for section in &sections.contracts {
        match terms::contract(section, &custom, &mut contracts.problems) {
            Ok(contract) => contracts.list.push(contract),
            Err(problem) => contracts.problems.push(*problem),
        }
    }
    Ok(())
}
