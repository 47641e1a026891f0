//! Looks up host names for every HTTP client in the binary.
//!
//! glibc's `getaddrinfo` loads the NSS modules that the host's `nsswitch.conf` names, even in a static binary,
//! and a module that was built for another glibc crashes the process. So on Linux we read `/etc/hosts` and
//! `/etc/resolv.conf` and ask the DNS servers ourselves, as kubectl does. Give each new client a [`Resolver`].

mod clients;
#[cfg(target_os = "linux")]
mod hosts;
#[cfg(target_os = "linux")]
mod query;

use std::net::IpAddr;

pub use clients::Resolver;

#[derive(Debug, thiserror::Error)]
#[error("cannot look up {host}: {why}")]
pub struct LookupError {
    host: String,
    why: String,
}

/// Returns at least one address of `host`, with the IPv4 addresses first.
///
/// Nothing is cached, because the name of a cluster that is being created may appear at any moment.
pub async fn lookup(host: &str) -> Result<Vec<IpAddr>, LookupError> {
    let found = match host.parse() {
        Ok(address) => Ok(vec![address]),
        Err(_) => by_name(host).await,
    };
    let mut addresses = found.map_err(|why| LookupError { host: host.into(), why })?;
    addresses.sort_by_key(IpAddr::is_ipv6);
    Ok(addresses)
}

#[cfg(target_os = "linux")]
async fn by_name(host: &str) -> Result<Vec<IpAddr>, String> {
    // A file that cannot be read counts as empty, as it does for glibc.
    let read = |path| String::from_utf8_lossy(&std::fs::read(path).unwrap_or_default()).into_owned();
    match hosts::find(&read("/etc/hosts"), host) {
        Some(addresses) => Ok(addresses),
        None => query::ask_servers(&read("/etc/resolv.conf"), host).await,
    }
}

/// Other systems have no static build, and only their own resolver knows about a VPN's domains.
#[cfg(not(target_os = "linux"))]
async fn by_name(host: &str) -> Result<Vec<IpAddr>, String> {
    let sockets = tokio::net::lookup_host((host, 0)).await.map_err(|error| error.to_string())?;
    Ok(sockets.map(|socket| socket.ip()).collect())
}
