use crate::api::error::Result;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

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

pub struct Guard;

impl Guard {
    /// Fails with `invalid_policy` if the schema does not compile.
    pub fn new(_rules: GuardRules) -> Result<Self> {
        todo!()
    }
}
