//! Finds the `cluster.*` values that tell one cluster of a fleet from another.
//!
//! Only sources that last are used. A value from a default add-on would be gone when a run resumes.

use std::collections::BTreeSet;

use super::{Cluster, Resource, config::host_of};
use crate::{error::Failure, object::Fields, yaml::Text};

pub const NAMES: [&str; 5] = ["name", "region", "accountId", "vpcId", "serviceCIDR"];

const SERVICE_CIDR: Resource =
    Resource::built_in("networking.k8s.io/v1", "ServiceCIDR", "servicecidrs", false);

impl Cluster {
    /// Returns one of the values in [`NAMES`].
    pub(super) async fn identity(&self, name: &str) -> Result<String, Failure> {
        let remedy = format!("give it with --var cluster.{name}=VALUE");
        let found = match self.eks() {
            Some(eks) if name != "serviceCIDR" => {
                let fact = eks.fact(name, self.deadline).await;
                fact.map_err(|failure| {
                    Failure::new(failure.kind, format!("cluster.{name}: {failure}; or {remedy}"))
                })?
            }
            _ => self.identity_within(name).await?,
        };
        found.ok_or_else(|| {
            let or_eks = if self.eks().is_none() { ", or on EKS connect with --eks-cluster" } else { "" };
            Failure::usage(format!("cannot find cluster.{name} in this cluster; {remedy}{or_eks}"))
        })
    }

    async fn identity_within(&self, name: &str) -> Result<Option<String>, Failure> {
        let settings = &self.transport.settings;
        Ok(match name {
            "name" => self.kubeadm_setting("/clusterName").await?,
            "region" => match region_of_endpoint(host_of(&settings.config.cluster_url)) {
                Some(region) => Some(region.into()),
                None => self.region_of_nodes().await?,
            },
            "serviceCIDR" if settings.service_cidr.is_some() => settings.service_cidr.clone(),
            "serviceCIDR" => {
                // Kubernetes serves this kind from 1.33 on.
                let cluster = self.giving_up_on(|error| !error.is_outage());
                let served = match cluster.get(&SERVICE_CIDR.named("", "kubernetes")).await {
                    Err(error) if !error.is_outage() => None,
                    answer => answer?,
                };
                match served.as_ref().and_then(|it| it.text_at("/spec/cidrs/0")) {
                    Some(network) => Some(network.into()),
                    None => (self.kubeadm_setting("/networking/serviceSubnet").await?)
                        .and_then(|networks| networks.split(',').next().map(Into::into)),
                }
            }
            _ => None,
        })
    }

    async fn kubeadm_setting(&self, pointer: &str) -> Result<Option<String>, Failure> {
        let map =
            self.get(&Resource::CONFIG_MAP.named("kube-system", "kubeadm-config")).await?.unwrap_or_default();
        let settings =
            map.text_at("/data/ClusterConfiguration").and_then(|it| Text::new("", it).document().ok());
        Ok(settings.and_then(|it| it.value.text_at(pointer).filter(|it| !it.is_empty()).map(Into::into)))
    }

    /// Returns the region that the nodes are labelled with, if they agree.
    async fn region_of_nodes(&self) -> Result<Option<String>, Failure> {
        const LABEL: &str = "topology.kubernetes.io/region";
        let nodes = self.list(&Resource::NODE.everywhere().labels(LABEL).metadata_only()).await?;
        let regions: BTreeSet<_> = nodes.iter().filter_map(|node| node.label(LABEL)).collect();
        Ok(regions.first().filter(|_| regions.len() == 1).map(|region| region.to_string()))
    }
}

/// An EKS endpoint is `ID.gr7.REGION.eks.amazonaws.com`.
fn region_of_endpoint(host: &str) -> Option<&str> {
    host.split_once(".eks.amazonaws.com")?.0.rsplit_once('.').map(|(_, region)| region)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_eks_endpoint_names_its_region() {
        assert_eq!(region_of_endpoint("AB12.gr7.eu-west-1.eks.amazonaws.com"), Some("eu-west-1"));
        assert_eq!(region_of_endpoint("AB12.yl4.cn-north-1.eks.amazonaws.com.cn"), Some("cn-north-1"));
        assert_eq!(region_of_endpoint("api.example.com"), None);
    }
}
