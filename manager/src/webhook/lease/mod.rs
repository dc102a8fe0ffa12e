//! What becomes of a create or update of a QuotaLease.
//!
//! `submission` refuses it or records its authors, `doubts` warns of what it names, and `plan` answers a dry run that
//! asks what it would do for a job.

mod doubts;
mod plan;
mod submission;
#[cfg(test)]
mod tests;

use anyhow::Context;
use fleetq_client::{Client, Filter};
use fleetq_crds::kueue::{ClusterQueue, Cohort, ResourceFlavor};
use k8s_openapi::jiff::Timestamp;
use kube::{Resource, ResourceExt};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(super) use self::plan::review as review_plan;
use self::{
    doubts::Surroundings,
    submission::{Accepted, Submission},
};
use super::{lookup::LIVE_DEADLINE, review::Request};

pub(super) async fn review(request: &Request, client: &Client) -> Value {
    let submission = Submission {
        old: request.old_object.as_ref(),
        new: &request.object,
        user: request.user_info.username.as_deref().unwrap_or_default(),
        is_dry_run: request.dry_run,
        now: Timestamp::now(),
    };
    let Accepted { lease, mut warnings, to_check } = match submission.decide() {
        Ok(accepted) => accepted,
        Err(faults) => return request.refuse_as_invalid(&faults),
    };
    if let Some(spec) = to_check {
        match surroundings(client).await {
            Ok(surroundings) => warnings.extend(surroundings.doubts(&spec)),
            Err(error) => warnings.push(format!("the names in the lease were not checked: {error:#}")),
        }
    }
    request.allow(Some(&lease), warnings)
}

/// Leases are rare, and often applied together with their queue, so nothing is cached.
async fn surroundings(client: &Client) -> anyhow::Result<Surroundings> {
    let reading = async { tokio::try_join!(list::<ClusterQueue>(client), list::<Cohort>(client), list(client)) };
    let (queues, cohorts, flavors): (_, _, Vec<ResourceFlavor>) =
        tokio::time::timeout(LIVE_DEADLINE, reading).await.context("the API server is slow")??;
    Ok(Surroundings {
        queues: queues.into_iter().map(|queue| (queue.name_any(), queue.spec)).collect(),
        cohorts: cohorts.into_iter().map(|cohort| (cohort.name_any(), cohort.spec)).collect(),
        flavors: flavors.iter().map(ResourceExt::name_any).collect(),
    })
}

async fn list<K: Resource<DynamicType = ()> + DeserializeOwned>(
    client: &Client,
) -> Result<Vec<K>, fleetq_client::Error> {
    client.api::<K>(None).list(&Filter::default()).await
}

fn annotation_field(key: &str) -> String {
    format!("metadata.annotations[{key}]")
}
