//! import-linter's contracts, as data. `analysis::rules` checks them.

use crate::findings::{Problem, Severity};
use crate::source::Place;

/// A text of the contracts' file, with where it stands.
#[derive(Clone, Debug)]
pub struct Written {
    pub text: String,
    pub place: Place,
}

#[derive(Clone, Debug, Default)]
pub struct Contracts {
    /// Only the modules in these are looked at.
    pub root_packages: Vec<Written>,
    pub includes_external_packages: bool,
    pub excludes_type_checking: bool,
    pub list: Vec<Contract>,
    /// What is wrong in the file. It concerns only `check`, since the graph is whole.
    pub problems: Vec<Problem>,
}

#[derive(Clone, Debug)]
pub struct Contract {
    pub name: Written,
    pub terms: Terms,
    /// The imports that don't count.
    pub exemptions: Vec<Exemption>,
    /// How to mend a violation, in the user's words.
    pub guidance: Option<String>,
}

/// `importer -> imported`, where both may have wildcards.
#[derive(Clone, Debug)]
pub struct Exemption {
    pub importer: String,
    pub imported: String,
    pub place: Place,
    /// What it gives if it matches no import.
    pub if_unmatched: Option<Severity>,
}

/// Except in a layer, a module's name may have wildcards: `*` for one name, and `**` for one or more.
#[derive(Clone, Debug)]
pub enum Terms {
    Forbidden {
        sources: Vec<Written>,
        forbidden: Vec<Written>,
        allows_indirect: bool,
        as_packages: bool,
    },
    /// With `exhaustive`, each child of a container is in a layer or in that list.
    Layers {
        layers: Vec<Layer>,
        containers: Vec<Written>,
        exhaustive: Option<Vec<Written>>,
    },
    Independence {
        modules: Vec<Written>,
    },
    Protected {
        protected: Vec<Written>,
        allowed: Vec<Written>,
        as_packages: bool,
    },
    PrivateModules {
        packages: Vec<Written>,
    },
    AcyclicSiblings {
        ancestors: Vec<Written>,
        skipped: Vec<Written>,
        depth: usize,
    },
}

#[derive(Clone, Debug)]
pub struct Layer {
    /// Each module, and whether it may be absent.
    pub modules: Vec<(Written, bool)>,
    /// Its modules may not import each other.
    pub is_independent: bool,
}
