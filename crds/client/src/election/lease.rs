//! The requests on the Lease.

use std::net::SocketAddr;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::Rules;
use super::candidacy::Record;
use crate::{Api, Client, Error, Filter, Watch};

const ADDRESS_ANNOTATION: &str = "fleetq.dev/leader-address";

pub(super) struct Leases {
    api: Api,
    pub(super) rules: Rules,
    holder: String,
}

impl From<Lease> for Record {
    fn from(lease: Lease) -> Self {
        let spec = lease.spec.unwrap_or_default();
        Self {
            version: lease.metadata.resource_version.unwrap_or_default(),
            holder: spec.holder_identity.unwrap_or_default(),
            duration: spec.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok()).map(Duration::from_secs),
            transitions: spec.lease_transitions.unwrap_or_default(),
        }
    }
}

impl Leases {
    pub(super) fn new(client: &Client, rules: Rules, holder: String) -> Self {
        // A request that hangs must leave time for another.
        let client = client.urgent().with_deadline(rules.timing.renew_deadline / 2);
        Self { api: client.api::<Lease>(Some(&rules.namespace)), rules, holder }
    }

    pub(super) fn watch(&self) -> Watch<Lease> {
        self.api.watch(Filter::named(&self.rules.name))
    }

    pub(super) async fn read(&self) -> Result<Option<Record>, Error> {
        Ok(self.api.get::<Lease>(&self.rules.name).await?.map(Record::from))
    }

    /// A patch, since a replacement would create a Lease that has been deleted, whatever version it names.
    pub(super) async fn claim(&self, over: Option<&Record>) -> Result<Record, Error> {
        let (name, now) = (&self.rules.name, MicroTime(Timestamp::now()));
        let seconds = self.rules.timing.lease_seconds();
        let mut spec = json!({"holderIdentity": self.holder, "leaseDurationSeconds": seconds, "renewTime": now});
        if over.is_none_or(|last| last.holder != self.holder) {
            spec["acquireTime"] = json!(now);
            spec["leaseTransitions"] = json!(over.map_or(0, |last| last.transitions.saturating_add(1)));
        }
        let address = json!({ADDRESS_ANNOTATION: self.rules.advertised});
        let stored: Lease = if let Some(last) = over {
            // A null removes the address of an earlier holder.
            let metadata = json!({"resourceVersion": last.version, "annotations": address});
            self.api.merge(name, &json!({"metadata": metadata, "spec": spec})).await?
        } else {
            let metadata = json!({"name": name, "annotations": self.rules.advertised.map(|_| address)});
            self.api.create(&json!({"metadata": metadata, "spec": spec})).await?
        };
        Ok(stored.into())
    }

    /// Clears the holder if that is us.
    pub(super) async fn release(&self) -> Result<(), Error> {
        while let Some(ours) = self.read().await?.filter(|lease| lease.holder == self.holder) {
            let patch = json!({"metadata": {"resourceVersion": ours.version}, "spec": {"holderIdentity": null}});
            match self.api.merge::<Lease>(&self.rules.name, &patch).await {
                Err(error) if error.is_conflict() => {}
                answer => return answer.map(drop),
            }
        }
        Ok(())
    }
}

pub(super) async fn advertised(client: &Client, rules: &Rules) -> Result<Option<SocketAddr>, Error> {
    let lease: Option<Lease> = client.api::<Lease>(Some(&rules.namespace)).get(&rules.name).await?;
    Ok(lease.and_then(|lease| {
        lease.spec?.holder_identity.filter(|holder| !holder.is_empty())?;
        lease.metadata.annotations?.get(ADDRESS_ANNOTATION)?.parse().ok()
    }))
}
