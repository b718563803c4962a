//! One contract, from its options.

use edgewise_core::findings::{Code, Problem, Severity, did_you_mean, quote};
use edgewise_core::imported::contract::{Contract, Exemption, Layer, Terms, Written};

use super::options::{Options, check_wildcards};
use crate::Step;
use crate::files::invalid;
use crate::python_imports::ini::Section;

const DEFAULT_DEPTH: usize = 10;

/// An option that is not known goes to `warnings`, since a later import-linter may have it.
pub(super) fn contract(section: &Section, custom_types: &[&str], warnings: &mut Vec<Problem>) -> Step<Contract> {
    let mut options = Options::new(section);
    options.list("id");
    let mut name = options.one("name")?.ok_or_else(|| options.lacking("name"))?;
    // It is a column of the baseline.
    name.text = name.text.replace(char::is_control, " ");
    let kind = options.one("type")?.ok_or_else(|| options.lacking("type"))?;
    let Some(terms) =
        (!custom_types.contains(&&*kind.text)).then(|| terms(&kind.text, &mut options)).transpose()?.flatten()
    else {
        let message = format!(
            "the contract {} is not checked: its type {} is not built in",
            quote(&name.text),
            quote(&kind.text)
        );
        let help = "Edgewise runs no code, so keep `lint-imports` for this contract";
        return Err(Box::new(Problem::new(Code::UncheckedContract, message).at(kind.place).help(help)));
    };
    let exemptions = exemptions(&mut options)?;
    let guidance: Vec<String> = options.list("broken_contract_guidance").into_iter().map(|line| line.text).collect();
    let guidance = guidance.join(" ").split_whitespace().collect::<Vec<_>>().join(" ");
    for key in section.options.iter().map(|entry| &entry.key).filter(|key| !options.known.contains(&&*key.text)) {
        let message =
            format!("the contract {} is checked without its unknown option {}", quote(&name.text), quote(&key.text));
        let help = did_you_mean(&key.text, options.known.iter().copied());
        warnings.push(Problem::new(Code::UncheckedContract, message).at(key.place).help(help));
    }
    Ok(Contract { name, terms, exemptions, guidance: Some(guidance).filter(|text| !text.is_empty()) })
}

/// Nothing for a type that is not built in.
fn terms(kind: &str, options: &mut Options) -> Step<Option<Terms>> {
    Ok(Some(match kind {
        "forbidden" => Terms::Forbidden {
            sources: options.modules("source_modules")?,
            forbidden: options.modules("forbidden_modules")?,
            allows_indirect: options.flag("allow_indirect_imports", false)?,
            as_packages: options.flag("as_packages", true)?,
        },
        "layers" => layers(options)?,
        "independence" => Terms::Independence { modules: options.modules("modules")? },
        "protected" => Terms::Protected {
            protected: options.modules("protected_modules")?,
            allowed: options.modules("allowed_importers")?,
            as_packages: options.flag("as_packages", true)?,
        },
        "private_modules" => {
            Terms::PrivateModules { packages: options.optional_modules("packages_with_private_modules")? }
        }
        "acyclic_siblings" => Terms::AcyclicSiblings {
            ancestors: options.modules("ancestors")?,
            skipped: options.optional_modules("skip_descendants")?,
            depth: options.one("depth")?.map_or(Ok(DEFAULT_DEPTH), |depth| {
                depth.text.parse().map_err(|_| invalid("`depth` takes a whole number", depth.place, "write 0 or more"))
            })?,
        },
        _ => return Ok(None),
    }))
}

fn layers(options: &mut Options) -> Step<Terms> {
    let layers = options.required("layers")?.iter().map(layer).collect::<Step<Vec<Layer>>>()?;
    let mut names: Vec<&Written> = layers.iter().flat_map(|layer| &layer.modules).map(|(name, _)| name).collect();
    names.sort_by(|one, other| one.text.split('.').cmp(other.text.split('.')));
    for pair in names.windows(2) {
        if pair[1].text.strip_prefix(&pair[0].text).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')) {
            let message = format!("the layers {} and {} overlap", quote(&pair[0].text), quote(&pair[1].text));
            return Err(invalid(message, pair[1].place, "a module may lie in one layer only"));
        }
    }
    let containers = options.optional_modules("containers")?;
    let ignored = options.list("exhaustive_ignores");
    let is_exhaustive = options.flag("exhaustive", false)?;
    if is_exhaustive && containers.is_empty() {
        return Err(options.lacking("containers"));
    }
    Ok(Terms::Layers { layers, containers, exhaustive: is_exhaustive.then_some(ignored) })
}

/// `a | b` are independent, `a : b` are not, and `(a)` may be absent.
fn layer(line: &Written) -> Step<Layer> {
    if line.text.contains('|') && line.text.contains(':') {
        return Err(invalid("this layer has both `|` and `:`", line.place, "use one of the two, or split the layer"));
    }
    let module = |part: &str| {
        let optional = part.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        (Written { text: optional.unwrap_or(part).into(), place: line.place }, optional.is_some())
    };
    let modules = line.text.split(['|', ':']).map(str::trim).map(module).collect();
    Ok(Layer { modules, is_independent: !line.text.contains(':') })
}

/// Each of these options has an older name and a newer one.
fn exemptions(options: &mut Options) -> Step<Vec<Exemption>> {
    const LEVELS: [&str; 3] = ["error", "warn", "none"];
    let older = options.choice("unmatched_ignore_imports_alerting", &LEVELS)?;
    let level = options.choice("unmatched_ignored_imports_alerting", &LEVELS)?.or(older);
    let severity = [Some(Severity::Error), Some(Severity::Warning), None][level.unwrap_or(0)];
    let mut all = Vec::new();
    for (key, if_unmatched) in [("ignore_imports", severity), ("ignored_imports", severity), ("allowed_imports", None)]
    {
        for line in options.list(key) {
            let ends: Vec<&str> = line.text.split("->").map(str::trim).collect();
            let [importer, imported] = ends[..] else {
                let help = "write `package.importer -> package.imported`";
                return Err(invalid(format!("{} names no import", quote(&line.text)), line.place, help));
            };
            check_wildcards(importer, &line)?;
            check_wildcards(imported, &line)?;
            all.push(Exemption {
                importer: importer.into(),
                imported: imported.into(),
                place: line.place,
                if_unmatched,
            });
        }
    }
    Ok(all)
}
