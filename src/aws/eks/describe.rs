//! Reads the answer to DescribeCluster.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

use crate::{aws::AwsError, object::Fields};

#[derive(Debug, PartialEq, Eq)]
pub struct Description {
    pub endpoint: String,
    pub ca_pem: Vec<u8>,
    pub service_cidr: Option<String>,
}

/// The settings of a cluster that decide what a step can achieve there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Settings {
    pub is_auto_mode: bool,
    /// In the authentication mode `API`, EKS uses access entries alone.
    pub ignores_aws_auth: bool,
}

impl Settings {
    pub(super) fn of(cluster: &Value) -> Self {
        Self {
            is_auto_mode: cluster["computeConfig"]["enabled"] == true,
            ignores_aws_auth: cluster["accessConfig"]["authenticationMode"] == "API",
        }
    }
}

pub fn read(cluster: &Value) -> Result<Description, AwsError> {
    match cluster.text_at("/status").unwrap_or("of unknown status") {
        "ACTIVE" | "UPDATING" => {}
        status @ ("DELETING" | "FAILED") => return Err(AwsError::permanent(format!("it is {status}"))),
        status => return Err(AwsError::transient(format!("it is still {status}"))),
    }
    let endpoint = cluster.text_at("/endpoint").filter(|endpoint| endpoint.starts_with("https://"));
    let ca_pem =
        cluster.text_at("/certificateAuthority/data").and_then(|data| BASE64_STANDARD.decode(data).ok());
    let network = &cluster["kubernetesNetworkConfig"];
    let cidr = if network["ipFamily"] == "ipv6" { "/serviceIpv6Cidr" } else { "/serviceIpv4Cidr" };
    Ok(Description {
        endpoint: endpoint.ok_or_else(|| AwsError::permanent("it has no HTTPS endpoint"))?.into(),
        ca_pem: ca_pem.ok_or_else(|| AwsError::permanent("it has no certificate authority"))?,
        service_cidr: network.text_at(cidr).map(String::from),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_cluster_is_usable_waited_for_or_given_up() {
        let usable = |cidr: &str| {
            Ok(Description {
                endpoint: "https://api".into(),
                ca_pem: b"ca".into(),
                service_cidr: Some(cidr.into()),
            })
        };
        for (change, expected) in [
            (json!({}), usable("172.20.0.0/16")),
            (json!({"status": "UPDATING"}), usable("172.20.0.0/16")),
            (json!({"kubernetesNetworkConfig": {"ipFamily": "ipv6"}}), usable("fd12::/108")),
            (
                json!({"status": "CREATING", "endpoint": null}),
                Err(AwsError::transient("it is still CREATING")),
            ),
            (json!({"status": "DELETING"}), Err(AwsError::permanent("it is DELETING"))),
            (json!({"endpoint": "http://api"}), Err(AwsError::permanent("it has no HTTPS endpoint"))),
            (json!({"certificateAuthority": 1}), Err(AwsError::permanent("it has no certificate authority"))),
        ] {
            let mut cluster = json!({
                "status": "ACTIVE", "endpoint": "https://api", "certificateAuthority": {"data": "Y2E="},
                "kubernetesNetworkConfig": {"serviceIpv4Cidr": "172.20.0.0/16", "serviceIpv6Cidr": "fd12::/108"},
            });
            json_patch::merge(&mut cluster, &change);
            assert_eq!(read(&cluster), expected, "{change}");
        }
    }
}
