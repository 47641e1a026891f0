//! Finds an address of the API server that works without kube-proxy.

use std::{
    net::{IpAddr, SocketAddr},
    time::Duration,
};

use futures::future::try_join_all;
use http::Uri;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{
    ApiError, Cluster, Resource, WriteOptions,
    config::{ConnectionKind, host_of, is_loopback, parse_url, show},
    transport::Transport,
};
use crate::{error::Failure, object::Fields, retry::Backoff};

/// The name of the ConfigMap where we save the API server's address. Later runs need it, because the address
/// may come from kube-proxy's ConfigMap, which is removed with kube-proxy.
const SAVED_ADDRESS: &str = "cluster-init-api-server";
const PROBE: Duration = Duration::from_secs(3);

impl Cluster {
    /// If we are connected through the Service IP, switches this handle and all its clones to the API
    /// server's own address.
    pub async fn leave_service_ip(&self) -> Result<(), Failure> {
        if self.transport.settings.origin == ConnectionKind::Direct
            || !is_service_address(&self.transport.url(), &self.api_service().await?)
        {
            return Ok(());
        }
        let mut backoff = Backoff::new();
        loop {
            let (named, endpoints) = (self.advertised_address().await?, self.endpoints().await?);
            if let Some(named) = &named {
                self.save_address(named).await?;
            }
            for address in named.into_iter().chain(endpoints) {
                if self.is_reachable_at(&address).await {
                    tracing::info!("leaving the Service IP for {}", show(&address));
                    self.transport.override_address(address);
                    return Ok(());
                }
            }
            if !backoff.pause_before(self.deadline).await {
                return Err(Failure::timed_out(
                    "the API server answers only at its Service IP, which kube-proxy serves; \
                     give its own address with --api-server",
                ));
            }
        }
    }

    pub(super) async fn address_for_nodes(&self) -> Result<Uri, Failure> {
        if let Some(address) = self.advertised_address().await? {
            return Ok(address);
        }
        // EKS's endpoint IPs change, so they must not be written into objects that outlive this run.
        let endpoint = self.endpoints().await?.into_iter().next();
        let is_eks = self.version().await?.contains("-eks");
        endpoint.filter(|_| !is_eks).ok_or_else(|| {
            Failure::usage(
                "cannot find the address at which nodes reach the API server; \
                 give it with --var cluster.apiHost=HOST --var cluster.apiPort=PORT",
            )
        })
    }

    /// Returns the first API server address that nodes can use. The order is: `cluster-info`, the address
    /// that we are configured with, the address that an earlier run saved, and kube-proxy's ConfigMap.
    async fn advertised_address(&self) -> Result<Option<Uri>, ApiError> {
        let own = self.transport.settings.config.cluster_url.clone();
        if self.transport.settings.origin == ConnectionKind::Direct && !is_loopback(host_of(&own)) {
            return Ok(Some(own));
        }
        let places =
            [("kube-public", "cluster-info"), ("kube-system", SAVED_ADDRESS), ("kube-system", "kube-proxy")];
        let places = places.map(|(namespace, name)| Resource::CONFIG_MAP.named(namespace, name));
        let (service, maps) =
            tokio::try_join!(self.api_service(), try_join_all(places.iter().map(|at| self.get(at))))?;
        let mut addresses: Vec<_> = maps.iter().map(|map| map.as_ref().and_then(server_in)).collect();
        addresses.insert(1, Some(own));
        Ok(addresses.into_iter().flatten().find(|url| {
            // A URL with a path points to a gateway for many clusters, and not to the API server itself.
            url.scheme_str() == Some("https")
                && url.path() == "/"
                && !is_loopback(host_of(url))
                && !is_service_address(url, &service)
        }))
    }

    async fn endpoints(&self) -> Result<Vec<Uri>, ApiError> {
        let slice =
            self.get(&Resource::ENDPOINT_SLICE.named("default", "kubernetes")).await?.unwrap_or_default();
        let port = slice.int_at("/ports/0/port").and_then(|port| u16::try_from(port).ok()).unwrap_or(443);
        let ips =
            slice.list_at("/endpoints").iter().filter_map(|end| end.text_at("/addresses/0")?.parse().ok());
        let sockets = ips.filter(|ip: &IpAddr| !ip.is_loopback()).map(|ip| SocketAddr::new(ip, port));
        Ok(sockets.filter_map(|socket| parse_url(&socket.to_string()).ok()).collect())
    }

    async fn save_address(&self, address: &Uri) -> Result<(), ApiError> {
        let at = Resource::CONFIG_MAP.named("kube-system", SAVED_ADDRESS);
        let data = json!({"kubeconfig": format!("server: {}\n", show(address))});
        let map =
            json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": at.name}, "data": data});
        self.apply(&at, &map, WriteOptions::OURS).await.map(drop)
    }

    /// Tests the address on separate connections, so that a bad address does not affect other requests.
    async fn is_reachable_at(&self, address: &Uri) -> bool {
        let transport = Transport::new(self.transport.settings.clone());
        transport.override_address(address.clone());
        let probe = Self { transport: transport.into(), ..self.once().until(Instant::now() + PROBE) };
        probe.version().await.is_ok()
    }
}

fn is_service_address(url: &Uri, api_service: &Value) -> bool {
    let host = host_of(url);
    host.starts_with("kubernetes.default")
        || api_service.list_at("/spec/clusterIPs").iter().any(|ip| ip == host)
}

/// Returns the `server` URL from the kubeconfig that is stored in a ConfigMap.
fn server_in(map: &Value) -> Option<Uri> {
    let kubeconfig = map.text_at("/data/kubeconfig").or(map.text_at("/data/kubeconfig.conf"))?;
    let server = kubeconfig.lines().find_map(|line| line.trim().strip_prefix("server:"))?;
    parse_url(server.trim().trim_matches(['"', '\''])).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_server_is_read_from_a_kubeconfig() {
        let map =
            json!({"data": {"kubeconfig.conf": "clusters:\n- cluster:\n    server: \"https://cp:6443\"\n"}});
        assert_eq!(server_in(&map).as_ref().map(show).as_deref(), Some("https://cp:6443"));
        assert_eq!(server_in(&json!({"data": {"kubeconfig": "users: []"}})), None);
    }
}
