//! Reads the `cluster.*` values from the cluster.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, Ipv4Addr, Ipv6Addr},
};

use http::Method;
use serde_json::Value;

use super::{ApiError, Cause, Cluster, Resource, config::host_of, request::Request};
use crate::{error::Failure, object::Fields, retry::Retryable};

impl Cluster {
    /// Looks up the `cluster.*` values in `names`.
    pub async fn facts(&self, names: &BTreeSet<String>) -> Result<BTreeMap<String, String>, Failure> {
        let mut facts = BTreeMap::new();
        if names.contains("apiHost") || names.contains("apiPort") {
            let address = self.address_for_nodes().await?;
            facts.insert("apiHost".into(), host_of(&address).to_lowercase());
            facts.insert("apiPort".into(), address.port_u16().unwrap_or(443).to_string());
        }
        if names.contains("dnsIP") {
            facts.insert("dnsIP".into(), self.dns_ip().await?);
        }
        if names.contains("version") {
            facts.insert("version".into(), self.version().await?);
        }
        for name in super::identity::NAMES.into_iter().filter(|name| names.contains(*name)) {
            facts.insert(name.into(), self.identity(name).await?);
        }
        facts.retain(|name, _| names.contains(name));
        Ok(facts)
    }

    /// Returns the Service `default/kubernetes`. Waits if the API server has not created that Service yet.
    pub async fn api_service(&self) -> Result<Value, ApiError> {
        let (once, at) = (self.once(), Resource::SERVICE.named("default", "kubernetes"));
        let missing = || ApiError::new(Cause::Blocked, format!("{at} does not exist yet"));
        self.retrying(ApiError::class, async || once.get(&at).await?.ok_or_else(missing)).await
    }

    pub async fn version(&self) -> Result<String, ApiError> {
        let version: Value = self.fetch(&Request::new(Method::GET, "/version")).await?;
        Ok(version.text_at("/gitVersion").unwrap_or_default().into())
    }

    async fn dns_ip(&self) -> Result<String, Failure> {
        let dns = self.get(&Resource::SERVICE.named("kube-system", "kube-dns")).await?.unwrap_or_default();
        if let Some(ip) = dns.text_at("/spec/clusterIP").filter(|ip| ip.parse::<IpAddr>().is_ok()) {
            return Ok(ip.into());
        }
        let ip = match &self.transport.settings.service_cidr {
            Some(network) => network.split('/').next().and_then(|base| offset(base, 10)),
            None => self.api_service().await?.text_at("/spec/clusterIP").and_then(|first| offset(first, 9)),
        };
        ip.ok_or_else(|| Failure::usage("cannot find the DNS address; give it with --var cluster.dnsIP=IP"))
    }
}

fn offset(ip: &str, by: u8) -> Option<String> {
    Some(match ip.parse().ok()? {
        IpAddr::V4(ip) => Ipv4Addr::from_bits(ip.to_bits().checked_add(by.into())?).to_string(),
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits().checked_add(by.into())?).to_string(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_dns_address_is_the_tenth_of_the_service_network() {
        assert_eq!(offset("172.20.0.1", 9).as_deref(), Some("172.20.0.10"));
        assert_eq!(offset("fd30:1c53:5f8a::", 10).as_deref(), Some("fd30:1c53:5f8a::a"));
        assert_eq!(offset("255.255.255.255", 9), None);
    }
}
