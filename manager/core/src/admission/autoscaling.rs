//! Chooses the worker whose autoscaler is asked for nodes, when no cluster has room.

use super::notes::Notes;
use super::{Choice, Limits, Plan, Planner, Rebuff, Request, Site, Wake};
use crate::fleet::Place;
use crate::horizon::Horizon;
use crate::preemption::Occupant;
use crate::queues::Catalog;
use crate::text::{self, some_of};
use crate::{AutoscalingRecord, FlavorResource, Grant, Name, Placement, PodSet, ProvisioningRecord};

impl Catalog {
    pub(crate) fn autoscaler(&self, cluster: &str) -> Option<(&AutoscalingRecord, &ProvisioningRecord)> {
        let policy = self.autoscaling.get(cluster)?;
        Some((policy, self.provisioning.get(&policy.config)?))
    }
}

impl ProvisioningRecord {
    /// The grants of the pod sets that its requests are for.
    pub(crate) fn managed<'g>(&self, pod_sets: &[PodSet], grants: &'g [Grant]) -> Vec<&'g Grant> {
        let is_managed = |pod_set: &PodSet| {
            let managed = &self.managed_resources;
            managed.is_empty() || managed.iter().any(|resource| pod_set.requests.contains_key(resource))
        };
        let granted = pod_sets.iter().zip(grants);
        granted.filter(|(pod_set, grant)| grant.count > 0 && is_managed(pod_set)).map(|(_, grant)| grant).collect()
    }
}

impl Occupant {
    /// The parts of a split gang count by their pods.
    fn holds_on(&self, cluster: &str, counted: &FlavorResource) -> i128 {
        let pods = |placement: &Placement| {
            placement.iter().flat_map(|set| &set.nodes).map(|(_, pods)| i128::from(*pods)).sum::<i128>()
        };
        let Some((here, whole)) = self.placement_on(cluster).zip(self.charge.usage.get(counted)) else { return 0 };
        let everywhere = self.place.iter().map(|(_, placement)| pods(placement)).sum();
        whole.saturating_mul(pods(here)).checked_div(everywhere).unwrap_or(*whole)
    }
}

impl<'a> Planner<'a> {
    /// A plan on nodes that are there, or else on those that an autoscaler is to add.
    pub(super) fn fit_or_grow(&self, request: &Request<'a>, limits: &Limits<'_>, notes: &mut Notes) -> Option<Plan> {
        let may_grow = || request.clusters().iter().any(|name| self.catalog.autoscaling.contains_key(name));
        self.fit(request, limits, notes).or_else(|| {
            let pick = |choice: &Choice, notes: &mut Notes| self.pick_autoscaler(request, choice, limits, notes);
            may_grow().then(|| self.first_choice(request, limits, notes, pick)).flatten()
        })
    }

    /// A plan that needs neither an autoscaler nor a victim, and that delays no head of a line.
    pub(crate) fn fit_as_it_is(&self, request: &Request<'a>) -> Option<Plan> {
        let (now, notes) = (self.limits(Horizon::Now), &mut Notes::default());
        let fit = self.fit(request, &now, notes).filter(|_| request.queue.activity.active && !request.shape.is_hero)?;
        self.past_earmarks(request, fit, notes).filter(|plan| plan.place.iter().all(|(_, nodes)| !nodes.is_empty()))
    }

    fn pick_autoscaler(
        &self,
        request: &Request<'a>,
        choice: &Choice,
        limits: &Limits<'_>,
        notes: &mut Notes,
    ) -> Option<Place> {
        notes.is_intricate = true;
        let wishes = self.wishes(&request.shape.pod_sets, &choice.grants, &[]).ok()?;
        let (sites, is_idle) = (self.sites(request, &wishes), limits.horizon == Horizon::Ever);
        // Nodes cost money, so a worker that may turn out to have room in a moment is waited for.
        if !is_idle && sites.iter().any(|site| site.is_about_to_open()) {
            return None;
        }
        for site in sites.into_iter().filter(|site| site.is_open() || is_idle && site.takes_work()) {
            let Some(policy) = self.catalog.autoscaling.get(site.name) else { continue };
            let mut verdict = self.suits_autoscaler(request, choice, policy);
            if !is_idle {
                verdict = verdict.and_then(|config| self.may_ask_now(site, choice, (policy, config), notes));
            }
            match verdict {
                Ok(_) => return Some(vec![(site.name.clone(), Placement::default())]),
                Err(obstacle) => notes.note(format!("{}: its autoscaler {obstacle}", site.name)),
            }
        }
        None
    }

    fn suits_autoscaler(
        &self,
        request: &Request<'_>,
        choice: &Choice,
        policy: &AutoscalingRecord,
    ) -> Result<&'a ProvisioningRecord, String> {
        let name = &policy.config;
        if let Some(problem) = &policy.problem {
            return Err(format!("is not asked until its WorkerPolicy is mended: {problem}"));
        }
        if request.shape.is_hero {
            return Err("is not asked for a hero job".to_owned());
        }
        let missing = || format!("needs ProvisioningRequestConfig {name}, which does not exist; create it");
        let config = self.catalog.provisioning.get(name).ok_or_else(missing)?;
        let managed = config.managed(&request.shape.pod_sets, &choice.grants);
        if managed.is_empty() {
            let resources = some_of(&config.managed_resources);
            return Err(format!("serves only pods that request {resources} (ProvisioningRequestConfig {name})"));
        }
        let grows = |used: &FlavorResource| policy.limits.keys().any(|limited| limited.flavor == used.flavor);
        let mut flavored = managed.iter().filter(|_| !policy.limits.is_empty()).map(|grant| &grant.usage);
        if let Some(used) = flavored.find_map(|usage| usage.keys().next().filter(|_| !usage.keys().any(grows))) {
            return Err(format!("adds no nodes of flavor {}, which autoscaling.limits does not name", used.flavor));
        }
        if let Some(FlavorResource { flavor, resource }) = uncounted(policy, &request.shape.pod_sets, choice) {
            return Err(format!(
                "has a limit on {resource} of flavor {flavor}, which the job is not charged, so nothing would bound \
                 its nodes; name a resource that is charged in autoscaling.limits"
            ));
        }
        match limited(policy, choice).find(|(_, needed, limit)| needed > limit) {
            Some((FlavorResource { flavor, resource }, needed, limit)) => {
                let [needed, limit] = [needed, limit].map(|amount| text::amount(resource, amount));
                Err(format!(
                    "adds at most {limit} {resource} of flavor {flavor}, and the job needs {needed}; raise \
                     autoscaling.limits in the WorkerPolicy"
                ))
            }
            None => Ok(config),
        }
    }

    fn may_ask_now(
        &self,
        site: Site<'_>,
        choice: &Choice,
        (policy, config): (&AutoscalingRecord, &'a ProvisioningRecord),
        notes: &mut Notes,
    ) -> Result<&'a ProvisioningRecord, String> {
        match site.caveat.and_then(|caveat| caveat.rebuff.as_ref()) {
            Some(Rebuff { failures, message, .. }) if *failures > config.most_retries => {
                return Err(format!(
                    "is not asked again, as retryStrategy.backoffLimitCount of ProvisioningRequestConfig {} is used \
                     up; raise that, or delete this Workload to start afresh. Last time, {message}",
                    policy.config
                ));
            }
            Some(Rebuff { until: Some(until), message, .. }) => {
                return Err(format!("is asked again at {until}. Last time, {message}"));
            }
            _ => {}
        }
        let held = |counted| self.held_on(site.name, counted);
        let Some((FlavorResource { flavor, resource }, _, limit)) =
            limited(policy, choice).find(|(counted, needed, limit)| held(counted) + needed > *limit)
        else {
            return Ok(config);
        };
        notes.wait_for(Some(Wake::Autoscaler(site.name.clone())));
        let limit = text::amount(resource, limit);
        Err(format!("adds at most {limit} {resource} of flavor {flavor}, of which other jobs leave too little"))
    }

    fn held_on(&self, cluster: &Name, counted: &FlavorResource) -> i128 {
        self.occupants.all().map(|occupant| occupant.holds_on(cluster, counted)).sum()
    }
}

/// What a choice takes of each limit, and that limit.
fn limited<'c>(
    policy: &AutoscalingRecord,
    choice: &'c Choice,
) -> impl Iterator<Item = (&'c FlavorResource, i128, i128)> {
    choice.usage.iter().filter_map(|(counted, needed)| Some((counted, *needed, (*policy.limits.get(counted)?).into())))
}

/// A limit that would not hold, since limits count what is charged: one on a resource that the pods request for free,
/// or any if none counts the choice.
fn uncounted<'p>(policy: &'p AutoscalingRecord, pod_sets: &[PodSet], choice: &Choice) -> Option<&'p FlavorResource> {
    let is_free = |limit: &&FlavorResource| {
        let is_hidden =
            |set: &PodSet| set.requests.contains_key(&limit.resource) && !set.quota().contains_key(&limit.resource);
        pod_sets.iter().any(is_hidden)
    };
    let is_of_its_flavor = |limit: &&FlavorResource| {
        choice.usage.is_empty() || choice.usage.keys().any(|used| used.flavor == limit.flavor)
    };
    let is_unbounded = limited(policy, choice).next().is_none();
    policy.limits.keys().filter(is_of_its_flavor).find(|limit| is_unbounded || is_free(limit))
}
