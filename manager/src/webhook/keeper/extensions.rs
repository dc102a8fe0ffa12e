//! The conversion webhook and the visibility API. Queues work without either, so the manager runs on where the API
//! server refuses one, as it does to a manager that lacks a right.

use anyhow::Context;
use base64::{Engine, prelude::BASE64_STANDARD};
use fleetq_client::{Change, Error, Watch};
use futures::future::select_all;
use serde::de::IgnoredAny;

use super::{Keeper, aggregation, is_passing};

const CONVERSION: &str = "the conversion of kueue.x-k8s.io/v1beta1";
const VISIBILITY: &str = "the visibility API and view.fleetq.dev";

/// Which of them the latest pass has registered.
#[derive(Clone, Copy, Default)]
pub(in crate::webhook) struct Extensions {
    pub(in crate::webhook) conversion: bool,
    pub(in crate::webhook) visibility: bool,
}

impl Keeper {
    /// Every replica does this. Returns whether there is a proxy.
    pub(super) async fn follow_proxy(&mut self) -> anyhow::Result<bool> {
        let followed = aggregation::follow_proxy(&self.client, &self.proxy).await;
        Ok(followed.is_ok() || self.judge(VISIBILITY, followed.map(|()| false))?)
    }

    /// An `APIService` that can never answer would keep namespaces from being deleted, so there is none without a proxy.
    pub(super) async fn register_extensions(&mut self, trusted: &str, has_proxy: bool) -> anyhow::Result<()> {
        let ca_bundle = BASE64_STANDARD.encode(trusted);
        let kept = self.conversions.keep(&self.client, &self.registrar.endpoint, &ca_bundle).await;
        self.extensions.conversion = self.judge(CONVERSION, kept.map_err(Into::into))?;
        if has_proxy {
            let gateway = self.registrar.endpoint.gateway(&self.registrar.namespace);
            let kept = match gateway.context("it needs a --webhook-url without a path or an IPv6 address") {
                Ok(gateway) => aggregation::register(&self.client, &gateway, &ca_bundle).await.map_err(Into::into),
                Err(error) => Err(error),
            };
            self.extensions.visibility = self.judge(VISIBILITY, kept)?;
        }
        Ok(())
    }

    /// `outcome` says whether there was a write. Returns whether all is well. What will not pass is told once.
    fn judge(&mut self, what: &'static str, outcome: anyhow::Result<bool>) -> anyhow::Result<bool> {
        match outcome {
            Ok(has_written) => {
                if has_written {
                    tracing::info!("pointed {what} at {}", self.registrar.endpoint);
                }
                self.repaired |= has_written;
                self.complaints.remove(what);
                Ok(true)
            }
            Err(error) if error.downcast_ref::<Error>().is_some_and(is_passing) => {
                Err(error.context(format!("cannot set up {what}")))
            }
            Err(error) => {
                let why = format!("{error:#}");
                if self.complaints.insert(what, why.clone()).as_ref() != Some(&why) {
                    tracing::warn!("running without {what}: {why}");
                }
                Ok(false)
            }
        }
    }
}

/// A watch that is refused keeps trying, and lists once the right has been granted.
pub(super) async fn news(watches: &mut [Watch<IgnoredAny>]) {
    while let Change::Failed(_) = select_all(watches.iter_mut().map(|watch| Box::pin(watch.next()))).await.0 {}
}
