//! The state guard: what a root checkpoint may not do to the state before it.

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use utoipa::ToSchema;

use super::{
    history::is_internal,
    record::{Manifest, Slot},
    render::render_text,
};
use crate::api::{
    batch::Blob,
    error::{Code, Error, Result},
};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum GuardMode {
    #[default]
    Reject,
    Warn,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
#[schema(as = Guard)]
pub struct GuardRules {
    pub mode: GuardMode,
    /// Channels that a checkpoint may not drop or empty once the thread has them.
    pub required: Vec<String>,
    /// A JSON Schema of the state, applied to the channels that change.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<serde_json::Value>,
    /// Refuse the second of two runs that continue the same checkpoint.
    pub linear: bool,
}

pub struct Guard {
    rules: GuardRules,
    schema: Option<Validator>,
}

/// A root checkpoint that is about to be stored.
pub(super) struct Proposal<'a> {
    pub before: Option<&'a Manifest<'a>>,
    pub after: &'a Manifest<'a>,
    pub changed: Vec<(&'a str, &'a Blob)>,
    /// The latest checkpoint, if this one would hide it by accident.
    pub overtakes: Option<&'a str>,
}

impl Guard {
    /// Fails with `invalid_policy` if the schema does not compile.
    pub fn new(rules: GuardRules) -> Result<Self> {
        // This engine takes linear time for any pattern.
        let options = jsonschema::options().with_pattern_options(jsonschema::PatternOptions::regex());
        let schema = rules.schema.as_ref().map(|schema| options.build(schema)).transpose();
        let schema =
            schema.map_err(|error| Code::InvalidPolicy.because(format!("the guard's schema is not valid: {error}")))?;
        Ok(Self { rules, schema })
    }

    /// In `warn` mode a breach is the answer, and in `reject` mode the error.
    pub(super) fn check(&self, thread: &str, proposal: &Proposal) -> Result<Option<String>> {
        let breach = self.rival(proposal).or_else(|| self.lost_channel(proposal)).or_else(|| self.misfit(proposal));
        let Some(Error { code, detail }) = breach else { return Ok(None) };
        let detail = format!("thread {thread:?}: {detail}");
        match self.rules.mode {
            GuardMode::Warn => Ok(Some(detail)),
            GuardMode::Reject => Err(code.because(detail)),
        }
    }

    pub(super) fn refuses_rivals(&self) -> bool {
        self.rules.linear && self.rules.mode == GuardMode::Reject
    }

    pub(super) fn rival_write(thread: &str, channel: &str) -> Error {
        Code::GuardConflict.because(format!(
            "thread {thread:?}: another run has written this step of the channel {channel:?}; \
             read the latest state and run again"
        ))
    }

    fn rival(&self, proposal: &Proposal) -> Option<Error> {
        let latest = proposal.overtakes.filter(|_| self.rules.linear)?;
        Some(Code::GuardConflict.because(format!(
            "another run has continued it to checkpoint {latest:?}; read the latest state and run again"
        )))
    }

    fn lost_channel(&self, Proposal { before, after, .. }: &Proposal) -> Option<Error> {
        let before = before.filter(|_| !self.rules.required.is_empty())?;
        let (old, new) = (before.by_name(), after.by_name());
        self.rules.required.iter().map(String::as_str).find_map(|name| {
            let old = old.get(name).map(|channel| &channel.slot)?;
            let is_delta = after.delta_channels.contains(&name);
            let verb = match new.get(name).map(|channel| &channel.slot) {
                // Between its snapshots, a delta channel has a version and no value.
                Some(Slot::Absent) if is_delta => return None,
                _ if is_empty(old) && !(*old == Slot::Absent && before.delta_channels.contains(&name)) => return None,
                None | Some(Slot::Absent) => "drops",
                Some(slot) if is_empty(slot) => "empties",
                Some(_) => return None,
            };
            Some(Code::GuardViolation.because(format!("the checkpoint {verb} the required channel {name:?}")))
        })
    }

    fn misfit(&self, proposal: &Proposal) -> Option<Error> {
        let schema = self.schema.as_ref()?;
        let mut changed = Map::new();
        for (name, Blob(tag, bytes)) in &proposal.changed {
            if tag != Blob::PLAIN && is_internal(name) {
                continue;
            }
            let Ok(text) = render_text(tag, bytes) else { continue };
            match serde_json::from_str(&text) {
                Ok(value) => changed.insert((*name).to_owned(), value),
                Err(error) => {
                    let detail = format!("the channel {name:?} cannot be checked against the schema: {error}");
                    return Some(Code::GuardViolation.because(detail));
                }
            };
        }
        let changed = Value::Object(changed);
        let error = schema.iter_errors(&changed).find(holds_for_the_whole_state)?;
        let path = error.instance_path().as_str();
        let place = match path.split('/').nth(1) {
            Some(name) => format!("the channel {:?}, at {path:?},", name.replace("~1", "/").replace("~0", "~")),
            None => "the state".to_owned(),
        };
        Some(
            Code::GuardViolation
                .because(format!("{place:.500} breaks the schema: {:.500}", error.masked().to_string())),
        )
    }
}

/// Only the changed channels are validated, so a rule that depends on the others cannot be judged.
fn holds_for_the_whole_state(error: &ValidationError) -> bool {
    const CHANNEL_RULES: [&str; 3] = ["properties", "patternProperties", "additionalProperties"];
    let mut keywords = error.evaluation_path().as_str().split('/').take_while(|word| !CHANNEL_RULES.contains(word));
    let is_conditional = keywords.any(|word| word == "then" || word == "else");
    let names_a_channel = !error.instance_path().as_str().is_empty()
        || matches!(error.kind(), ValidationErrorKind::AdditionalProperties { .. });
    names_a_channel && !is_conditional
}

fn is_empty(slot: &Slot) -> bool {
    match slot {
        Slot::Absent | Slot::Transcript { head: 0, .. } => true,
        Slot::Inline(value) if value.bytes.is_empty() => true,
        Slot::Inline(value) => render_text(value.tag, &value.bytes).is_ok_and(|text| {
            text == r#""""# || ["null", "{}", "[]"].contains(&text.replace(char::is_whitespace, "").as_str())
        }),
        _ => false,
    }
}
