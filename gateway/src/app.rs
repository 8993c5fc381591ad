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
    pub secrets: Option<Secrets>,
    pub origins: Origins,
    pub budget: Budget,
    pub streams: Arc<Streams>,
    pub metrics: PrometheusHandle,
    pub client_timeout: Duration,
    pub stopping: CancellationToken,
}
