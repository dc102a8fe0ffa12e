//! Everything that keeps a workload waiting. The planner stops at the first thing, and this goes on to each cluster.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use super::flavors::uncovered;
use super::notes::Notes;
use super::{Choice, Planner, Request, Site};
use crate::fleet::{Health, Overlay, Wish, key_resource};
use crate::horizon::Horizon;
use crate::{Blocker, Explanation, KindRef, Name, is_gpu, some_of, text};

/// More flavor choices than this would bury the reader.
const MOST_CHOICES: usize = 4;

impl<'a> Planner<'a> {
    pub(crate) fn diagnose(&self, request: &Request<'a>, found: &mut Explanation) {
        let (request, name) = (&request.at_its_smallest(), &request.shape.queue);
        if !request.queue.activity.active {
            let message = format!("ClusterQueue {name} is inactive: {}", request.queue.activity.message);
            return found.blockers.push(Blocker::told(&message, "ask its administrator", true));
        }
        if let Some(message) = uncovered(request.shape, request.queue) {
            return found.blockers.push(Blocker::told(&message, "", true));
        }
        let (choices, too_large) = self.choices(request, Horizon::Ever);
        if choices.is_empty() {
            let mend = "ask for less, or have the quota raised";
            return found.blockers.extend(too_large.iter().map(|message| Blocker::told(message, mend, true)));
        }
        let (affordable, used_up) = self.choices(request, Horizon::Now);
        if affordable.is_empty() && !request.shape.is_hero {
            let mend = format!(
                "wait for other jobs to end, ask for less, or have the quota of ClusterQueue {name} raised; \
                 `kubectl fleetq queues` shows who holds it"
            );
            found.blockers.extend(used_up.iter().map(|message| Blocker::passing(message, &mend)));
        }
        for choice in choices.iter().filter(|_| request.queue.dispatch.is_some()) {
            self.diagnose_clusters(request, choice, found);
        }
    }

    /// The first flavors for which there is quota, and what speaks against the others.
    fn choices(&self, request: &Request<'a>, horizon: Horizon) -> (Vec<Choice>, Vec<String>) {
        let (mut choices, mut notes) = (Vec::new(), Notes::default());
        self.each_choice(request, &self.limits(horizon), &mut notes, &mut |choice, _| {
            choices.push(choice);
            if choices.len() < MOST_CHOICES { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        (choices, notes.obstacles)
    }

    fn diagnose_clusters(&self, request: &Request<'a>, choice: &Choice, found: &mut Explanation) {
        let flavors: BTreeSet<&Name> = choice.usage.keys().map(|counted| &counted.flavor).collect();
        let flavor = (!flavors.is_empty()).then(|| Name::from(some_of(flavors)));
        let wishes = match self.wishes(&request.shape.pod_sets, &choice.grants, &[]) {
            Ok(wishes) => wishes,
            Err(message) => {
                return found.blockers.push(Blocker { flavor, ..Blocker::told(&message, "correct that", true) });
            }
        };
        let sites = self.sites(request, &wishes);
        for name in request.clusters() {
            let blocker = match sites.iter().find(|site| site.name == name) {
                Some(site) => {
                    closure(*site).or_else(|| Some(Blocker { flavor: flavor.clone(), ..shortage(*site, &wishes)? }))
                }
                None => Some(self.absence(name, request)),
            };
            match blocker.map(|blocker| Blocker { cluster: Some(name.clone()), ..blocker }) {
                Some(blocker) if !found.blockers.contains(&blocker) => found.blockers.push(blocker),
                None if !found.open_clusters.contains(name) => found.open_clusters.push(name.clone()),
                _ => {}
            }
        }
    }

    /// Why one of the queue's clusters is no site.
    fn absence(&self, name: &Name, request: &Request<'_>) -> Blocker {
        match self.fleet.registered(name).and_then(|worker| worker.labels.as_ref()) {
            None => Blocker::lasting(
                "it has no MultiKueueCluster",
                format!("have it added with `kubectl fleetq join {name}`"),
            ),
            Some(labels) if request.shape.clusters.matches(labels) => {
                Blocker::passing("the job has failed there, and room is being kept for it elsewhere", "wait")
            }
            Some(_) => Blocker::lasting("its labels do not match the job's fleetq.dev/cluster-selector", "widen that"),
        }
    }
}

/// What keeps a workload from a cluster whatever its room.
fn closure(site: Site<'_>) -> Option<Blocker> {
    let doctor = "`kubectl fleetq doctor` tells more";
    Some(match (&site.worker.health, site.lacked, site.bar()) {
        _ if site.is_held => {
            Blocker::passing("it is cordoned", format!("wait until `kubectl fleetq uncordon {}` is run", site.name))
        }
        (Health::Connecting, ..) => Blocker::passing("the manager is still connecting to it", "wait"),
        (Health::Inactive(activity), ..) => Blocker::passing(format!("it is not active ({})", activity.reason), doctor),
        (_, Some(KindRef { kind, .. }), _) => {
            Blocker::lasting(format!("it does not run the kind {kind}"), "have its CRD and operator installed there")
        }
        (_, _, Some((message, passing))) => Blocker::told(message, "wait, since it is tried again", !passing),
        (_, _, None) => return None,
    })
}

fn shortage(site: Site<'_>, wishes: &[Wish<'_>]) -> Option<Blocker> {
    let place = |horizon| site.search(horizon, Overlay::default()).place(wishes).err();
    let now = place(Horizon::Now)?.message;
    if let Some(ever) = place(Horizon::Ever) {
        return Some(Blocker::lasting(ever.message, ever.mend));
    }
    let resource = key_resource(wishes);
    let each = |wish: &Wish<'_>| i128::from(wish.pod_set.requests.get(resource).copied().unwrap_or(0));
    let needed: i128 = wishes.iter().map(|wish| each(wish) * i128::from(wish.count)).sum();
    let free =
        wishes.iter().filter(|wish| each(wish) > 0).map(|wish| site.worker.nodes.free_for(&wish.sieve, resource));
    Some(match free.min().filter(|free| *free >= needed && is_gpu(resource)) {
        Some(free) => Blocker::passing(
            format!("fragmentation: {} {resource} are free, but not together: {now}", text::amount(resource, free)),
            "wait for jobs to end, or use smaller pods or a wider topology level; `kubectl fleetq clusters` shows what fits",
        ),
        None => Blocker::passing(now, "wait for jobs to end, or ask for less"),
    })
}
