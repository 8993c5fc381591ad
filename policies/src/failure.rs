//! Why a policy gave no decision.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    Trap,
    Fuel,
    Memory,
    Stack,
    /// The answer is too long, out of bounds or not a decision.
    Answer,
    /// The policy answered with an `error`.
    Error,
    /// The namespace's policy has used up its share of the gateway's time.
    Throttled,
    /// What the catalog holds for the namespace does not load.
    Unloadable,
}

impl Cause {
    pub fn label(self) -> &'static str {
        match self {
            Self::Trap => "trap",
            Self::Fuel => "fuel",
            Self::Memory => "memory",
            Self::Stack => "stack",
            Self::Answer => "answer",
            Self::Error => "error",
            Self::Throttled => "throttled",
            Self::Unloadable => "unloadable",
        }
    }

    pub(crate) fn because(self, detail: impl Into<String>) -> Failure {
        Failure { cause: self, detail: detail.into() }
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Failure {
    pub cause: Cause,
    pub detail: String,
}
