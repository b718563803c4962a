use serde_json::{Map, Value, json};

use super::{AXIS, DOCUMENT, EDGE, Field, Fields, Key, MEMBER, PARAM, RETRY, SERVICE, SUBGRAPH, Shape, TASK};
use crate::plumbing::units::{DURATION_PATTERN, QUANTITY_PATTERN};

/// The JSON Schema of a graph file, for editors.
pub fn json_schema() -> String {
    let names = |fields: Fields| fields.iter().map(Field::name).collect::<Vec<_>>();
    let mut node = object(Field::KEYS, &[]);
    node["type"] = json!(["object", "null"]);
    node["dependencies"] = json!({
        "run": {"not": {"required": ["call"]}},
        "use": {"propertyNames": {"enum": names(Fields::INSTANCE)}},
        "with": {"anyOf": [{"required": ["call"]}, {"required": ["use"]}]},
    });
    let mut schema = json!({"$schema": "http://json-schema.org/draft-07/schema#", "title": "Edgewise graph"});
    let Value::Object(document) = object(&DOCUMENT, &[]) else { unreachable!("`object` makes an object") };
    document.into_iter().for_each(|(key, value)| schema[key] = value);
    schema["anyOf"] = json!([{"required": ["nodes"]}, {"required": ["tasks"]}]);
    schema["dependencies"] = json!({"tasks": ["workspace"]});
    let of_tasks = Fields::ALL.without(Fields::of(&[Field::Lockfile, Field::Member, Field::Use]));
    let mut task = object(of_tasks.iter().map(Field::key).chain(&TASK), &[]);
    task["type"] = json!(["object", "null"]);
    schema["definitions"] = json!({
        "node": node,
        "task": task,
        "edge": {"anyOf": [shape(Shape::Id), object(&EDGE, &["node"])]},
        "reference": {"type": "string", "pattern": r"\$\{\{.*\}\}"},
    });
    format!("{schema:#}\n")
}

fn object<'k>(keys: impl IntoIterator<Item = &'k Key>, required: &[&str]) -> Value {
    let describe = |key: &Key| {
        let mut schema = shape(key.shape);
        if key.name == Field::Timeout.name() {
            schema["not"] = json!({"const": 0});
        }
        schema["description"] = key.about.into();
        (key.name.to_owned(), schema)
    };
    let mut object = json!({"type": "object", "properties": keys.into_iter().map(describe).collect::<Map<_, _>>(), "additionalProperties": false});
    if !required.is_empty() {
        object["required"] = json!(required);
    }
    object
}

fn shape(of: Shape) -> Value {
    let link = |name: &str| json!({"$ref": format!("#/definitions/{name}")});
    let or_reference = |schema: Value| json!({"anyOf": [schema, link("reference")]});
    let one_or_many = |item: Value| json!({"anyOf": [{"type": "array", "items": item}, item, {"type": "null"}]});
    let by_name = |value: Value| json!({"type": ["object", "null"], "additionalProperties": value});
    let named = |value: Value, names: Value| json!({"type": ["object", "null"], "propertyNames": names, "additionalProperties": value});
    let measure = |pattern: &str| json!({"anyOf": [{"type": "number", "minimum": 0}, {"type": "string", "pattern": pattern}, link("reference")]});
    // A number or a truth value where text belongs stands for the text that it is written as.
    let text = json!({"type": ["string", "number", "boolean"]});
    let word = json!({"type": ["string", "number", "boolean"], "minLength": 1});
    match of {
        Shape::Any => json!({}),
        Shape::Flag => or_reference(json!({"type": "boolean"})),
        Shape::Text | Shape::Folder => text,
        Shape::Id => word,
        Shape::Choice => json!({"anyOf": [{"type": "array", "items": word, "minItems": 1}, word]}),
        Shape::Factor => or_reference(json!({"type": "number", "minimum": 1})),
        Shape::Texts | Shape::Variables | Shape::Paths => one_or_many(word),
        Shape::Number => json!({"type": "number"}),
        Shape::Cost => or_reference(json!({"type": "number", "minimum": 0})),
        Shape::Count => or_reference(json!({"type": "integer", "minimum": 1})),
        Shape::Duration => measure(DURATION_PATTERN),
        Shape::Word(words) => or_reference(json!({"enum": words})),
        Shape::Intent => {
            let any_case = |name: &str| {
                name.chars()
                    .map(|letter| {
                        if letter == '_' { "[-_]".into() } else { format!("[{letter}{}]", letter.to_ascii_uppercase()) }
                    })
                    .collect::<String>()
            };
            let names = ["correctness", "cost_gate"];
            json!({"anyOf": [{"enum": names}, {"type": "string", "pattern": format!("^({})$", names.map(any_case).join("|"))}, link("reference")]})
        }
        Shape::Command => {
            json!({"anyOf": [word, {"type": "array", "items": [word], "additionalItems": text, "minItems": 1}]})
        }
        Shape::Function => or_reference(json!({"type": "string", "pattern": r"^[^\s:]+:[^\s:]+$"})),
        Shape::Arguments => by_name(json!({})),
        Shape::Environment => named(text, json!({"minLength": 1, "not": {"pattern": "="}})),
        Shape::Quantities => by_name(measure(QUANTITY_PATTERN)),
        Shape::Retry => object(&RETRY, &["attempts"]),
        Shape::Service => json!({"anyOf": [shape(Shape::Flag), object(&SERVICE, &[])], "minProperties": 1}),
        Shape::Needs => one_or_many(link("edge")),
        Shape::Matrix => {
            let mut mapping = object(&AXIS, &[]);
            mapping["oneOf"] = json!([{"required": ["glob"]}, {"required": ["names", "values"]}]);
            let axis = json!({"anyOf": [{"type": "array", "items": text, "minItems": 1}, mapping, link("reference")]});
            json!({"type": "object", "minProperties": 1, "additionalProperties": axis})
        }
        Shape::Version => json!({"const": 1}),
        Shape::Nodes => named(link("node"), json!({"minLength": 1, "not": {"pattern": r"[\x00-\x1f\x7f-\x9f]"}})),
        Shape::Params => by_name(json!({"anyOf": [object(&PARAM, &[]), {"type": "null"}]})),
        Shape::Defaults => json!({"anyOf": [object(Fields::DEFAULTS.iter().map(Field::key), &[]), {"type": "null"}]}),
        Shape::Tasks => by_name(link("task")),
        Shape::Member => json!({"anyOf": [object(&MEMBER, &[]), {"type": "null"}]}),
        Shape::Subgraphs => by_name(object(&SUBGRAPH, &["nodes"])),
    }
}
