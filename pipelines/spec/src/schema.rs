//! The format as JSON Schema, for editors.

use covey_pipelines::gate::metric::Direction;
use serde_json::{Map, Value, json};

use crate::keys::{self, Key, Shape};

pub fn schema() -> Value {
    let mut schema = object(keys::FILE, &["steps"]);
    schema["$schema"] = json!("http://json-schema.org/draft-07/schema#");
    schema["title"] = json!("covey pipeline");
    schema["patternProperties"] = json!({r"^(x-|\.)": {"description": "Ignored, so that it can hold anchors"}});
    schema
}

fn object(keys: &[Key], required: &[&str]) -> Value {
    let mut properties = Map::new();
    for key in keys {
        let mut property = describe(key.shape);
        property["description"] = json!(key.help);
        properties.insert(key.name.replace('_', "-"), property.clone());
        properties.insert(key.name.to_owned(), property);
    }
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

fn step() -> Value {
    let kinds = keys::KINDS.map(|kind| {
        let idle = keys::STEP.iter().filter(|key| !key.only.is_empty() && !key.only.contains(&kind));
        let idle: Map<_, _> = idle.map(|key| (key.name.to_owned(), json!(false))).collect();
        json!({"required": [kind], "properties": idle})
    });
    let mut step = object(keys::STEP, &[]);
    step["oneOf"] = json!(kinds);
    step["dependencies"] = json!({"backoff": ["retries"]});
    step
}

fn describe(shape: Shape) -> Value {
    // Any scalar is text, as it was typed.
    let text = || json!({"type": ["string", "number", "boolean"]});
    let one_or_list = || json!({"type": ["string", "number", "boolean", "array"], "items": text()});
    match shape {
        Shape::Text => text(),
        Shape::Texts | Shape::Globs => one_or_list(),
        Shape::Words => json!({"type": "array", "items": text()}),
        Shape::Flag => json!({"type": "boolean"}),
        Shape::Number(least, most) => json!({"type": "integer", "minimum": least, "maximum": most}),
        Shape::Direction => json!({"enum": Direction::ALL}),
        Shape::TextMap => {
            json!({"type": "object", "additionalProperties": {"type": ["string", "number", "boolean", "null"]}})
        }
        Shape::Matrix => json!({"type": "object", "minProperties": 1, "additionalProperties": one_or_list()}),
        Shape::Steps => json!({"type": "object", "minProperties": 1, "additionalProperties": step()}),
        Shape::Bench => object(keys::BENCH, &["run"]),
        Shape::Metrics => {
            let metric = json!({"anyOf": [{"type": "string"}, object(keys::METRIC, &["metric"])]});
            json!({"anyOf": [{"type": "array", "items": metric}, metric]})
        }
        Shape::Swarm => object(keys::swarm(), &[]),
    }
}
