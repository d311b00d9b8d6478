//! What is under `swarm`. It goes through serde, so that a new option needs no code here.

use covey_pipelines::swarm::options::SwarmOptions;
use serde_json::{Map, Value, json};

use super::{Field, Reader};
use crate::keys::{self, Shape};
use crate::yaml;

impl Reader<'_> {
    pub(super) fn swarm(&mut self, field: Field) -> Option<SwarmOptions> {
        let fields = self.fields(field, keys::swarm())?;
        if let (Some(_), Some(command)) = (fields.get("runner"), fields.get("command")) {
            self.report.hinted(command.node.place, "`command` takes the place of `runner`", "keep one of them");
        }
        let mut options = Map::new();
        for (key, entry) in fields.0 {
            let Some(value) = self.option(Field::of(entry), key.shape) else { continue };
            // One at a time, so that each mistake has its own line.
            match serde_json::from_value::<SwarmOptions>(json!({key.name: value})) {
                Ok(_) => drop(options.insert(key.name.to_owned(), value)),
                Err(error) => self.report.add(entry.value.place, format!("`{}`: {error}", entry.key)),
            }
        }
        let options = serde_json::from_value(Value::Object(options));
        options.map_err(|error| self.report.add(field.node.place, format!("`swarm`: {error}"))).ok()
    }

    fn option(&mut self, field: Field, shape: Shape) -> Option<Value> {
        match shape {
            Shape::Flag => self.flag(field).map(Value::from),
            Shape::Number(least, most) => self.number(field, least, most).map(Value::from),
            Shape::Words if !matches!(&field.node.value, yaml::Value::List(items) if !items.is_empty()) => {
                let message = format!("`{}` must be a list of words", field.key);
                self.report.hinted(field.node.place, message, "write it as `[sh, -c, ./agent.sh]`");
                None
            }
            Shape::Texts | Shape::Globs | Shape::Words => {
                let words = self.words(Some(field));
                if shape == Shape::Globs {
                    self.globs(&words);
                }
                Some(words.iter().map(|word| &*word.text).collect())
            }
            _ => self.text(field).map(Value::from),
        }
    }
}
