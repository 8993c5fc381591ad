//! What a token allows.

use std::time::SystemTime;

use checkgate_sync::{Code, Namespace, Result, ThreadId};
use serde::{Deserialize, Serialize};

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Rights {
    /// Read and follow state as JSON
    Read,
    /// Also post JSON, and sync, copy, prune and delete threads
    Write,
    /// Also read and write a saver's bytes, which can run code in its clients
    Saver,
    /// Also change the policy and the state guard
    Admin,
}

#[derive(Clone, Debug)]
pub struct Grant {
    /// `None` for every namespace.
    pub namespace: Option<Namespace>,
    /// `None` for every thread.
    pub thread: Option<ThreadId>,
    pub rights: Rights,
    pub expires: Option<SystemTime>,
}

impl Grant {
    pub const EVERYTHING: Self = Self { namespace: None, thread: None, rights: Rights::Admin, expires: None };

    /// `None` asks for all namespaces, or for all threads.
    pub fn allow(&self, needed: Rights, namespace: Option<&Namespace>, thread: Option<&ThreadId>) -> Result<()> {
        if let Some(own) = &self.namespace
            && namespace != Some(own)
        {
            return Err(Code::Forbidden.because(format!("this token is only for the namespace {own}")));
        }
        if let Some(own) = &self.thread
            && thread != Some(own)
        {
            return Err(Code::Forbidden.because(format!("this token is only for the thread {:?}", own.as_str())));
        }
        if self.rights < needed {
            let detail = format!("this needs {needed:?} rights, and the token has {:?}", self.rights);
            return Err(Code::Forbidden.because(detail.to_lowercase()));
        }
        Ok(())
    }
}
