//! What every handler shares.

use std::{sync::Arc, time::Duration};

use checkgate_policies::Policies;
use checkgate_sync::Engine;
use metrics_exporter_prometheus::PrometheusHandle;
use tokio_util::sync::CancellationToken;

use crate::{
    access::{Origins, Secrets},
    budget::Budget,
    streams::Streams,
};

pub type App = Arc<Gateway>;

pub struct Gateway {
    pub engine: Engine,
    pub policies: Arc<Policies>,
    /// `None` on a loopback gateway with no secret, where every caller is the admin.
    pub(crate) secrets: Option<Secrets>,
    pub(crate) origins: Origins,
    pub(crate) budget: Budget,
    pub(crate) streams: Arc<Streams>,
    pub(crate) metrics: PrometheusHandle,
    pub(crate) client_timeout: Duration,
    pub(crate) stopping: CancellationToken,
}
