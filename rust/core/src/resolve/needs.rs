//! The entries of `needs`, and what two entries for one node mean together.

use std::borrow::Cow;

use super::reader::Reader;
use crate::findings::{Code, Problem, did_you_mean, quote};
use crate::language::data::Data;
use crate::language::edge::{Intent, Terms, Trigger, When};
use crate::language::schema::EDGE;
use crate::language::template;
use crate::source::{Kind, Place, Value};

/// An edge whose other end is still a name.
#[derive(Clone, Debug)]
pub(crate) struct Need<'t> {
    pub name: Cow<'t, str>,
    pub place: Place,
    /// Nothing for a bare id.
    pub terms: Option<Box<Terms>>,
}

impl AsRef<str> for Need<'_> {
    #[inline]
    fn as_ref(&self) -> &str {
        &self.name
    }
}

impl Need<'_> {
    /// A precondition for one member. Without a trigger it is a bare id, which costs far less.
    #[inline]
    pub fn inherited(&self, has_trigger: bool) -> Self {
        let is_bare = |terms: &Terms| terms.why.is_none() && terms.required.as_ref().is_some_and(When::is_always);
        let terms = self.terms.as_ref().filter(|terms| has_trigger || !is_bare(terms)).cloned();
        Self { name: self.name.clone(), place: self.place, terms }
    }

    pub fn into_precondition(self) -> Self {
        Self { terms: Some(Box::new(self.terms.map_or(Terms::PLAIN, |terms| *terms).into_precondition())), ..self }
    }
}

/// Appends the entries of `value`. A name for which `is_id` holds is never read as a reference.
#[inline]
pub(crate) fn read<'t>(
    reader: &mut Reader<'_, 't>,
    value: Value<'t>,
    is_id: &impl Fn(&str) -> bool,
    needs: &mut Vec<Need<'t>>,
) {
    match value.kind() {
        Kind::Null => {}
        Kind::List => value.items().for_each(|item| entry(reader, item, is_id, needs)),
        _ => entry(reader, value, is_id, needs),
    }
}

#[inline(always)]
fn entry<'t>(reader: &mut Reader<'_, 't>, value: Value<'t>, is_id: &impl Fn(&str) -> bool, needs: &mut Vec<Need<'t>>) {
    if value.kind() == Kind::Map {
        with_terms(reader, value, is_id, needs);
    } else {
        names(reader, value, is_id, needs);
    }
}

#[inline(always)]
fn names<'t>(reader: &mut Reader<'_, 't>, value: Value<'t>, is_id: &impl Fn(&str) -> bool, needs: &mut Vec<Need<'t>>) {
    let text = value.text();
    let place = value.place();
    if text.is_empty() || template::is_template(text) && !is_id(text) {
        computed_names(reader, value, needs);
    } else if reader.scope.members.is_some() {
        needs.push(Need { name: reader.scope.qualify(text.into()), place, terms: None });
    } else {
        // Made in its place: a copy from the stack would stall on the writes just before it.
        needs.extend(std::iter::once_with(|| Need { name: text.into(), place, terms: None }));
    }
}

#[inline(never)]
fn computed_names<'t>(reader: &mut Reader<'_, 't>, value: Value<'t>, needs: &mut Vec<Need<'t>>) {
    let text = value.text();
    let place = value.place();
    if text.is_empty() {
        let found = if value.kind() == Kind::Text { "an empty text".into() } else { value.describe() };
        reader.refuse::<()>(
            place,
            format!("`needs` takes ids, not {found}"),
            "write `needs: [build, {node: lint, intent: cost_gate}]`",
        );
        return;
    }
    reader.each(value, |reader, data: Data<'t>, place| {
        needs.extend(reader.text_of(data, place, "needs").map(|name| Need {
            name: reader.scope.qualify(name),
            place,
            terms: None,
        }));
    });
}

#[inline(never)]
fn with_terms<'t>(
    reader: &mut Reader<'_, 't>,
    value: Value<'t>,
    is_id: &impl Fn(&str) -> bool,
    needs: &mut Vec<Need<'t>>,
) -> Option<()> {
    let [node, intent_value, why, when_value, precondition] = reader.keys(value, &EDGE, "an edge", "{node: ID}")?;
    let intent = intent_value.and_then(|value| {
        let name = reader.text(value, "intent")?;
        Intent::named(&name).or_else(|| {
            reader.refuse(
                value.place(),
                format!("{} is not an intent", quote(&name)),
                did_you_mean(&name, ["correctness", "cost_gate"].into_iter()),
            )
        })
    });
    let mut terms = Terms {
        intent: intent.unwrap_or_default(),
        counted: None,
        required: None,
        why: why.and_then(|why| reader.text(why, "why")).map(String::from),
    };
    let when = When(
        when_value.map(|when| reader.texts(when, "when", |_| None)).into_iter().flatten().map(String::from).collect(),
    );
    if let Some(empty) = when_value.filter(|when| matches!(when.kind(), Kind::List | Kind::Null) && when.count() == 0) {
        reader.refuse::<()>(
            empty.place(),
            "`when` names no choice",
            "name the choice for which this edge is taken, or remove `when`",
        );
    }
    let is_precondition = precondition.and_then(|flag| reader.flag(flag, "precondition")).unwrap_or(false);
    match (terms.intent, when_value, precondition) {
        (Intent::Correctness, ..) if is_precondition => terms.required = Some(when),
        (Intent::Correctness, ..) => terms.counted = Some(when),
        (_, Some(when), _) => reader.report(
            Problem::new(Code::InvalidBranch, "`when` stands on an edge that is not for correctness")
                .at(when.place())
                .help("a branch decides what is right to run on every host: remove `intent`"),
        ),
        (_, _, Some(flag)) if is_precondition => drop(reader.refuse::<()>(
            flag.place(),
            "only a correctness edge can be a precondition",
            "remove `precondition`: a gate applies whatever the trigger",
        )),
        _ => {}
    }
    let node =
        node.or_else(|| reader.missing_key(value, "this edge", "node", "name the node that is needed: `{node: ID}`"))?;
    let first = needs.len();
    names(reader, node, is_id, needs);
    for need in &mut needs[first..] {
        if terms.intent == Intent::Load {
            reader.report(load_edge(reader.node, &need.name).at(intent_value.unwrap_or(value).place()));
        }
        need.terms = Some(Box::new(terms.clone()));
    }
    Some(())
}

/// The finding for an edge that only rations load.
pub fn load_edge(dependent: &str, dependency: &str) -> Problem {
    Problem::new(Code::LoadEdge, format!("{} waits for {} only to ration load, which would slow every host", quote(dependent), quote(dependency)))
        .about([dependency])
        .help("remove the edge, give both nodes `resources: {heavy: 1}`, and set `pools = { heavy = 1 }` in the profile of the host that needs it; `edgewise migrate` works out the changes")
}

/// Why two entries for one node can't both hold.
pub(crate) enum Clash {
    Intents,
    Choices,
}

/// Under `all_success` a precondition is an ordinary edge, and is written as one.
pub(crate) fn simplify(mut terms: Terms, trigger: Trigger) -> Result<Terms, Clash> {
    if trigger == Trigger::AllSuccess
        && let Some(required) = terms.required.take()
    {
        terms.counted = Some(required.and(&terms.counted.unwrap_or_default()).ok_or(Clash::Choices)?);
    }
    Ok(terms)
}

/// `is_inherited` says that one of the two comes from an instance around the node.
pub(crate) fn merge(first: &Terms, second: &Terms, trigger: Trigger, is_inherited: bool) -> Result<Terms, Clash> {
    if first.intent != second.intent {
        let stronger = if (first.intent as u8) < second.intent as u8 { first } else { second };
        let is_reported = first.intent == Intent::Load || second.intent == Intent::Load;
        return if is_inherited || is_reported { Ok(stronger.clone()) } else { Err(Clash::Intents) };
    }
    let combine = |first: &Option<When>, second: &Option<When>, needs_both: bool| match (first, second) {
        (Some(first), Some(second)) if needs_both => first.and(second).map(Some).ok_or(Clash::Choices),
        (Some(first), Some(second)) => Ok(Some(first.or(second))),
        _ => Ok(first.clone().or(second.clone())),
    };
    Ok(Terms {
        intent: first.intent,
        counted: combine(&first.counted, &second.counted, trigger == Trigger::AllSuccess)?,
        required: combine(&first.required, &second.required, true)?,
        why: first.why.clone().or(second.why.clone()),
    })
}
