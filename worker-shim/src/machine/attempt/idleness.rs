//! How many of an attempt's GPUs are idle, and since when all have been.

use fleetq_crds::fleet::GpuUse;

use super::Attempt;
use crate::machine::{GpuReadings, Millis};
use crate::records::PodPhase;

impl Attempt {
    /// `now` is as a beat would give it. A pod that is not measured may be the busy one, so it keeps the job from being idle.
    pub(in crate::machine) fn read_gpus(&mut self, readings: &GpuReadings, now: Millis) {
        let has_gpus = |pod_set: &str| {
            let mut booked = self.spec.pod_sets.iter().filter(|set| set.name == pod_set).flat_map(|set| &set.requests);
            self.spec.adopts || booked.any(|(resource, amount)| resource.ends_with("/gpu") && *amount > 0)
        };
        let (mut sum, mut is_complete) = (GpuUse::default(), true);
        for (pod, phase) in self.pods.phases().filter(|(pod, _)| has_gpus(&pod.pod_set)) {
            // The others may be waiting for one that is still starting.
            is_complete &= phase != PodPhase::Pending;
            if phase != PodPhase::Running {
                continue;
            }
            let (measured, idle) =
                readings.get(&(pod.namespace.clone(), pod.name.clone())).copied().unwrap_or_default();
            (sum.measured, sum.idle) = (sum.measured.saturating_add(measured), sum.idle.saturating_add(idle));
            is_complete &= measured > 0;
        }
        let since = self.gpus.and_then(|last| last.idle_since).unwrap_or(now);
        sum.idle_since = (is_complete && sum.idle == sum.measured).then_some(since);
        self.gpus = (sum.measured > 0).then_some(sum);
    }
}
