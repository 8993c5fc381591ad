//! Reads `--redis`.

use redis::{ConnectionInfo, IntoConnectionInfo, io::tcp::TcpSettings};

use crate::{
    api::error::Result,
    model::key::digest,
    tiers::{check_credentials, misconfigured},
};

#[derive(Clone)]
pub struct Address {
    pub(super) topology: Topology,
    /// The server or the Cluster's seeds. Under Sentinel only their settings count, which are the primary's.
    pub(super) nodes: Vec<ConnectionInfo>,
    /// Stands for the hosts, without credentials.
    pub hash: u64,
}

#[derive(Clone)]
pub(super) enum Topology {
    Single,
    Cluster,
    Sentinel { service: String, sentinels: Vec<ConnectionInfo> },
}

impl Address {
    pub fn parse(url: &str) -> Result<Self> {
        let unknown = || {
            misconfigured("--redis must start with redis://, rediss://, redis[s]+cluster:// or redis[s]+sentinel://")
        };
        let (scheme, rest) = url.split_once("://").ok_or_else(unknown)?;
        let (scheme, topology) = scheme.split_once('+').unwrap_or((scheme, ""));
        if !["redis", "rediss"].contains(&scheme) {
            return Err(unknown());
        }
        check_credentials("--redis", url)?;
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (authority, path) = rest.split_once('/').unwrap_or((rest, ""));
        let (credentials, hosts) = authority.split_at(authority.rfind('@').map_or(0, |at| at + 1));
        let nodes = |credentials: &str, database: &str| -> Result<Vec<ConnectionInfo>> {
            let node = |host| format!("{scheme}://{credentials}{host}/{database}").into_connection_info();
            let nodes = hosts.split(',').map(|host| node(host.trim()).ok()).collect::<Option<Vec<_>>>();
            let nodes =
                nodes.ok_or_else(|| misconfigured("--redis is not a URL like redis://:password@host:6379/0"))?;
            Ok(nodes.into_iter().map(|node| node.set_tcp_settings(TcpSettings::default().set_nodelay(true))).collect())
        };
        let (topology, nodes) = match topology {
            "" if hosts.contains(',') => return Err(unknown()),
            "" => (Topology::Single, nodes(credentials, path)?),
            "cluster" => (Topology::Cluster, nodes(credentials, path)?),
            "sentinel" => {
                let (service, database) = path.split_once('/').unwrap_or((path, ""));
                if service.is_empty() {
                    return Err(misconfigured("--redis must name the service: redis+sentinel://host:26379/service"));
                }
                let password = query.split('&').find_map(|pair| pair.strip_prefix("sentinel_password="));
                let sentinels = nodes(&password.map(|password| format!(":{password}@")).unwrap_or_default(), "")?;
                (Topology::Sentinel { service: service.to_owned(), sentinels }, nodes(credentials, database)?)
            }
            _ => return Err(unknown()),
        };
        Ok(Self { topology, nodes, hash: u64::from_be_bytes(digest([hosts.as_bytes(), path.as_bytes()])) })
    }
}
