//! What names mean at the top of a file, or inside one instance of a subgraph.

use std::borrow::Cow;
use std::sync::Arc;

use super::needs::Need;
use crate::findings::{Problem, closest, did_you_mean, quote};
use crate::language::data::Data;
use crate::language::template::Refusal;
use crate::plumbing::table::Set;
use crate::source::Place;
use crate::structure::nodes::normalize;

#[derive(Debug, Default)]
pub(crate) struct Scope<'t> {
    /// `ID/`, or nothing at the top.
    pub prefix: String,
    pub params: Vec<(&'t str, Data<'t>)>,
    /// The subgraph's own node names, in NFC.
    pub members: Option<Arc<Set<String>>>,
    /// The `use` keys that led here, innermost first.
    pub uses: Vec<Place>,
    /// What the instances around every member need.
    pub preconditions: Vec<Need<'t>>,
    /// The tags of those instances.
    pub tags: Vec<Cow<'t, str>>,
    /// The parameters themselves are being read.
    pub is_declaring: bool,
}

impl<'t> Scope<'t> {
    pub fn param(&self, name: &str) -> Result<&Data<'t>, Refusal> {
        if self.is_declaring {
            return Err(Refusal::new("the declaration of a parameter can't read another", "write the value out"));
        }
        let names = self.params.iter().map(|param| param.0);
        self.params.iter().find(|param| param.0 == name).map(|param| &param.1).ok_or_else(|| {
            let help = match closest(name, names.clone()) {
                Some(_) => did_you_mean(name, names),
                None if self.members.is_some() => {
                    "a subgraph sees only its own `params`: declare it there, and pass it in the instance's `with`"
                        .into()
                }
                None => "declare it under the top-level `params`".into(),
            };
            Refusal::new(format!("there is no parameter {}", quote(name)), help)
        })
    }

    /// The full id for a name: a member of this instance, or else a node of the whole graph.
    #[inline]
    pub fn qualify<'a>(&self, name: Cow<'a, str>) -> Cow<'a, str> {
        let Some(members) = &self.members else { return name };
        let normal = normalize(&name);
        // A member may itself be an instance or a matrix, whose nodes are `member/…` and `member[…]`.
        let is_member = members.contains(&*normal)
            || normal.match_indices(['/', '[']).any(|(end, _)| members.contains(&normal[..end]));
        if is_member { self.member(&name).into() } else { name }
    }

    pub fn member(&self, name: &str) -> String {
        let mut id = String::with_capacity(self.prefix.len() + name.len());
        id.extend([&self.prefix, name]);
        id
    }

    /// Points a problem in a subgraph's definition at the instances that brought it out.
    pub fn with_uses(&self, problem: Problem) -> Problem {
        self.uses.iter().take(3).fold(problem, |problem, &place| problem.see(place, "in the instance made here"))
    }
}
